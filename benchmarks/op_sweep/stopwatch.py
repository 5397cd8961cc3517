"""Times a call on gemops and in eager, by the device's method wherever that can."""

import functools
import warnings

import torch

import gemops
from benchmarks import torch_device
from benchmarks.methods import Contender
from benchmarks.op_sweep.call import Call
from benchmarks.timing import take_turns, time_turn

# The method makes too many calls for those that take longer than this.
_SLOW_SECONDS = {"cuda": 1e-3, "cpu": 2e-2}
_CALLS_PER_TURN = 8


class Stopwatch:
    def __init__(self, device: str, repetitions: int) -> None:
        self.method = torch_device.make_method(device, repetitions)
        self._device, self._repetitions = device, repetitions

    def time(self, call: Call, reached: list[str]) -> list[float]:
        """Returns the seconds of gemops and of eager, both of which have run it."""
        count = self.method.count_copies(call.operand_bytes)
        copies = [call, *(call.copy() for _ in range(count - 1))]
        eager = Contender(lambda copy: copies[copy]())
        # Taking over every op, for each turn, would take longer than the calls.
        contenders = [Contender(eager.call, lambda _: gemops.use(reached)), eager]

        seconds = [self._time_once(each) for each in contenders]
        fast = [i for i, x in enumerate(seconds) if x < _SLOW_SECONDS[self._device]]
        if not fast:
            return seconds
        timed = [contenders[i] for i in fast]
        if self._device == "cuda" and (call.waits or _waits(call)):
            turns = [
                functools.partial(self._time_by_clock, each, _CALLS_PER_TURN, count)
                for each in timed
            ]
            medians = take_turns(turns, self._repetitions)
        else:
            medians = self.method.time(timed, count)
        for i, median in zip(fast, medians, strict=True):
            seconds[i] = median
        return seconds

    def _time_once(self, contender: Contender) -> float:
        """A slow call gets a second try, as the first may have had to allocate."""
        seconds = self._time_by_clock(contender, 1, 1)
        if seconds < _SLOW_SECONDS[self._device]:
            return seconds
        return min(seconds, self._time_by_clock(contender, 1, 1))

    def _time_by_clock(self, contender: Contender, calls: int, copies: int) -> float:
        def batch() -> None:
            for number in range(calls):
                contender.call(number % copies)

        synchronize = torch.get_device_module(self._device).synchronize
        scope = contender.scope(calls)
        return time_turn(batch, scope=scope, synchronize=synchronize) / calls


def _waits(call: Call) -> bool:
    """Returns whether PyTorch sees its own kernel wait for the GPU."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            call()
        finally:
            torch.cuda.set_sync_debug_mode("default")
    return any("called a synchronizing" in str(each.message) for each in caught)

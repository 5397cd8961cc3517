"""The guards on changing sizes that compiling a graph adds to Dynamo's own.

A cached graph is right only where they hold, so loading it must add them again.
"""

from dataclasses import dataclass
from typing import Any

from torch._guards import TracingContext


@dataclass(frozen=True)
class Added:
    conditions: list[Any]
    # What was known of Dynamo's symbols once these had been added.
    knowledge: list[str]


class Recorder:
    """Make it before the graph is traced."""

    def __init__(self) -> None:
        context: Any = TracingContext.get()
        self._guards = context.guards_context
        self._shapes = context.fake_mode.shape_env
        self._symbols = sorted(self._shapes.var_to_range, key=str)
        self._condition_count = len(self._shapes.guards)
        self._other_counts = self._count_other_guards()

    def assumptions(self) -> list[str]:
        """All that tracing may now assume of sizes, with their values in this call."""
        shapes = self._shapes
        hints = (shapes.backed_var_to_val, shapes.var_to_hint_override)
        return [
            repr(shapes.settings),
            *(str([each.get(symbol) for each in hints]) for symbol in self._symbols),
            *(str(guard.expr) for guard in shapes.guards),
            *(
                str(check.expr)
                for checks in shapes.deferred_runtime_asserts.values()
                for check in checks
            ),
            *self._knowledge(),
        ]

    def added(self) -> Added | None:
        """Returns None if `add` could not repeat what tracing has added."""
        conditions = [g.expr for g in self._shapes.guards[self._condition_count :]]
        if self._count_other_guards() != self._other_counts or not all(
            each.free_symbols.issubset(self._symbols) for each in conditions
        ):
            return None
        return Added(conditions, self._knowledge())

    def add(self, added: Added) -> bool:
        """Adds the guards, and says whether that had the same effect as tracing."""
        return (
            all(map(self._shapes.evaluate_expr, added.conditions))
            and self._knowledge() == added.knowledge
        )

    def _knowledge(self) -> list[str]:
        """Dynamo also makes guards of the symbols' ranges and replacements."""
        shapes = self._shapes
        return [
            f"{symbol} = {shapes.replace(symbol)} in {shapes.var_to_range[symbol]}"
            for symbol in self._symbols
        ]

    def _count_other_guards(self) -> tuple[int, ...]:
        """AOTAutograd adds some for inputs that share memory, for example."""
        return (
            len(self._guards.aotautograd_guards),
            len(self._guards.dynamo_guards),
            len(self._shapes.deferred_runtime_asserts.get(None, ())),
        )

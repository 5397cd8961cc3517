"""`gemops.generate`, a decoding loop for transformers; see docs/generate.md.

request     one call's arguments, and whether the loop can serve them
dispatch    runs a call on the loop, or on transformers' own
loop        queues tokens ahead, and receives them on the host
decoder     the step that makes one token, and what is kept between calls
kv_cache    the static cache that the step reads and writes
sampler     the end of the step: it chooses the token and advances the positions
processors  transformers' logits processors, in forms that stay on the device
tracing     compiles a function, and calls it without Dynamo's guards
cuda_graph  replays a step as one CUDA graph

`import gemops` imports this file, which must import neither PyTorch nor transformers.
"""

from typing import Any


def generate(
    model: Any,
    input_ids: Any,
    logits_processor: Any,
    stopping_criteria: Any,
    generation_config: Any,
    **model_kwargs: Any,
) -> Any:
    """Decodes with one compiled step for each token. transformers calls it:

        model.generate(ids, max_new_tokens=200, custom_generate=gemops.generate)

    It returns what transformers' own loop would. A call that it cannot serve runs on
    that loop, and the logger "gemops" says why.

    Raises:
        ValueError: The prompt is longer than the model's table of positions.
    """
    from gemops._torch.generation import dispatch, request

    return dispatch.run(
        request.Request(
            model,
            input_ids,
            logits_processor,
            stopping_criteria,
            generation_config,
            model_kwargs,
        )
    )

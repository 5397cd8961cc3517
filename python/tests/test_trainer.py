"""Fine-tuning with LoRA under transformers' Trainer, as docs/recipes.md does it."""

import pytest
import transformers

import gemops
from compiling import calls_of
from pretrained import CHAT, require, save_tiny_llama

peft = pytest.importorskip("peft")

_STEPS = 8


def trainer_of(name, folder, device):
    transformers.set_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    lora = peft.LoraConfig(task_type="CAUSAL_LM", lora_dropout=0.1)
    # Their lengths differ, so batches are padded and change in size.
    texts = [tokenizer(f"{3**n} times three is {3 ** (n + 1)}.") for n in range(16)]
    arguments = transformers.TrainingArguments(
        folder,
        use_cpu=device == "cpu",
        max_steps=_STEPS,
        save_steps=_STEPS // 2,
        logging_steps=1,
        learning_rate=1e-2,
        per_device_train_batch_size=4,
        per_device_eval_batch_size=16,
    )
    return transformers.Trainer(
        peft.get_peft_model(model, lora),
        arguments,
        transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False),
        train_dataset=texts,
        eval_dataset=texts,
    )


def losses_of(trainer, checkpoint=None):
    """The loss of each step, and then that of an evaluation."""
    trainer.train(checkpoint)
    steps = [each["loss"] for each in trainer.state.log_history if "loss" in each]
    assert len(steps) == _STEPS
    return [*steps, trainer.evaluate()["eval_loss"]]


@pytest.mark.usefixtures("no_graphs_yet")
@pytest.mark.parametrize(
    "is_pretrained", [False, pytest.param(True, marks=pytest.mark.slow)]
)
def test_lora_follows_eager_and_resumes(is_pretrained, device, tmp_path):
    name = require(CHAT) if is_pretrained else save_tiny_llama(tmp_path / "model")
    untrained = trainer_of(name, tmp_path / "eager", device).evaluate()["eval_loss"]
    eager = trainer_of(name, tmp_path / "eager", device)
    assert eager.model.device.type == device
    right = losses_of(eager)
    assert right[-1] < 0.98 * untrained
    follows_eager = pytest.approx(right, rel=1e-4)

    halfway = str(tmp_path / f"first/checkpoint-{_STEPS // 2}")
    for folder, checkpoint in (("first", None), ("resumed", halfway)):
        trainer = trainer_of(name, tmp_path / folder, device)
        trainer.model.compile(backend="gemops")
        with gemops.use():
            assert losses_of(trainer, checkpoint) == follows_eager
            assert "gemops::run_graph" in calls_of(trainer.evaluate)
        assert trainer.model.state_dict().keys() == eager.model.state_dict().keys()
    assert not (tmp_path / f"resumed/checkpoint-{_STEPS // 2}").exists()

    without_gemops = trainer_of(name, tmp_path / "plain", device)
    assert losses_of(without_gemops, halfway) == follows_eager

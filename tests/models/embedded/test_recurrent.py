"""What the real server reads again, with a 1 MB model of Qwen3.5's architecture.

A token is a byte. The weights are zero but for two tables, by which every reply is "Fine.".
"""

from base64 import b64encode
from dataclasses import replace
from io import BytesIO

import gguf
import numpy as np
import PIL.Image
import pytest
from gguf.vocab import bytes_to_unicode

from tyke.core.errors import ModelError
from tyke.core.events import Progress, RunIO
from tyke.core.messages import Image, Message, Text, ToolResult, user
from tyke.core.model import Request, ToolSpec
from tyke.models.embedded import Embedded, engine, names, store

# As in Qwen's: the tools come first, and only turns after the last question get a think block.
TEMPLATE = r"""
{%- set ns = namespace(last_query_index=0) -%}
{%- for m in messages -%}
  {%- if m.role == "user" -%}{%- set ns.last_query_index = loop.index0 -%}{%- endif -%}
{%- endfor -%}
{%- for tool in tools or [] -%}{{ tool | tojson }}{%- endfor -%}
{%- for m in messages -%}
  {{- "<s>" ~ m.role ~ "\n" -}}
  {%- if m.role == "assistant" and loop.index0 > ns.last_query_index -%}
    {{- "<think>\n\n</think>\n\n" -}}
  {%- endif -%}
  {{- m.content -}}
  {%- for call in m.tool_calls or [] -%}
    {{- '<tool_call>{"name": "' ~ call.function.name ~ '", "arguments": ' -}}
    {{- (call.function.arguments | tojson) ~ "}</tool_call>" -}}
  {%- endfor -%}
  {{- "</s>" -}}
{%- endfor -%}
{%- if add_generation_prompt -%}{{- "<s>assistant\n<think>\n\n</think>\n\n" -}}{%- endif -%}
"""
FRAME = 40  # tokens that the template puts around a message
TOOLS = [ToolSpec(name, "Does its job. " * 20, {"type": "object"}) for name in ("a", "b", "c")]
AGENT = Request([("agent", "Mind the shop. " * 10)], [], TOOLS, temperature=0, max_tokens=40)


@pytest.fixture
def model(tmp_path):
    tokens, width = [*bytes_to_unicode().values(), "Ġ~", "Fine.", "<s>", "</s>"], 64
    writer = gguf.GGUFWriter(tmp_path / "recurrent.gguf", "qwen35")
    numbers = {
        "context_length": 16384,
        "block_count": 2,
        "full_attention_interval": 2,
        "embedding_length": width,
        "feed_forward_length": width,
        "attention.head_count": 1,
        "attention.head_count_kv": 1,
        "rope.dimension_count": 16,
        "ssm.conv_kernel": 4,
        "ssm.state_size": width,
        "ssm.inner_size": width,
        "ssm.group_count": 1,
        "ssm.time_step_rank": 1,
    }
    for key, number in numbers.items():
        writer.add_uint32(f"qwen35.{key}", number)
    writer.add_layer_norm_rms_eps(1e-6)
    writer.add_rope_dimension_sections([3, 3, 2, 0])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("qwen35")
    writer.add_token_list(tokens)
    writer.add_token_types([1] * 257 + [4, 3, 3])
    writer.add_token_merges(["Ġ ~"])
    writer.add_eos_token_id(tokens.index("</s>"))
    writer.add_add_bos_token(False)
    writer.add_chat_template(TEMPLATE)

    is_reply = np.array([token == "Fine." for token in tokens], int)
    output = np.zeros((len(tokens), width), "f4")
    output[tokens.index("Fine."), 0] = output[tokens.index("</s>"), 1] = 10
    writer.add_tensor("token_embd.weight", np.eye(width, dtype="f4")[is_reply])
    writer.add_tensor("output.weight", output)
    writer.add_tensor("output_norm.weight", np.ones(width, "f4"))
    square, row = (width, width), (width,)
    both = dict.fromkeys(("ffn_gate", "ffn_up", "ffn_down"), square)
    both |= {"attn_norm": row, "post_attention_norm": row}
    recurrent = {"attn_qkv": (3 * width, width), "ssm_conv1d": (3 * width, 4), "ssm_norm": row}
    recurrent |= {"attn_gate": square, "ssm_out": square}
    recurrent |= {"ssm_alpha": (1, width), "ssm_beta": (1, width)}
    attention = {"attn_q": (2 * width, width), "attn_q_norm": row, "attn_k_norm": row}
    attention |= dict.fromkeys(("attn_k", "attn_v", "attn_output"), square)
    for layer, shapes in enumerate((recurrent, attention)):
        for name, shape in (both | shapes).items():
            writer.add_tensor(f"blk.{layer}.{name}.weight", np.zeros(shape, "f4"))
    writer.add_tensor("blk.0.ssm_dt.bias", np.zeros(1, "f4"))
    writer.add_tensor("blk.0.ssm_a", -np.ones(1, "f4"))
    save(writer)
    return Embedded(str(tmp_path / "recurrent.gguf"))


@pytest.fixture
def projector(tmp_path):
    """Of Qwen3.5's kind. It makes a token of each square of 32 pixels."""
    writer, width = gguf.GGUFWriter(tmp_path / "projector.gguf", "clip"), 64
    writer.add_clip_projector_type("qwen3vl_merger")
    writer.add_clip_has_vision_encoder(True)
    numbers = {"image_size": 64, "patch_size": 16, "block_count": 1, "attention.head_count": 1}
    numbers |= dict.fromkeys(("embedding_length", "feed_forward_length", "projection_dim"), width)
    for key, number in numbers.items():
        writer.add_uint32(f"clip.vision.{key}", number)
    writer.add_vision_attention_layernorm_eps(1e-6)
    writer.add_vision_image_mean([0.5] * 3)
    writer.add_vision_image_std([0.5] * 3)
    shapes = dict.fromkeys(("attn_out", "ffn_up", "ffn_down"), (width, width))
    shapes |= {"attn_qkv": (3 * width, width), "ln1": (width,), "ln2": (width,)}
    shapes = {f"v.blk.0.{name}": shape for name, shape in shapes.items()}
    shapes |= {"mm.0": (width, 4 * width), "mm.2": (width, width)}
    shapes |= {"v.patch_embd": (width, 3, 16, 16)}
    for name, shape in shapes.items():
        writer.add_tensor(f"{name}.weight", np.zeros(shape, "f4"))
        writer.add_tensor(f"{name}.bias", np.zeros(shape[0], "f4"))
    writer.add_tensor("v.patch_embd.weight.1", np.zeros((width, 3, 16, 16), "f4"))
    writer.add_tensor("v.position_embd.weight", np.zeros((16, width), "f4"))
    save(writer)
    return (tmp_path / "projector.gguf").read_bytes()


def save(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def say(model, history, text, agent=AGENT):
    """Adds a turn to `history`, and gives the tokens that were read beyond the new text's own."""
    history.append(user(text))
    history.append(reply := model.reply(replace(agent, messages=tuple(history)), RunIO()))
    assert reply.text == "Fine."
    return reply.usage.input - reply.usage.cached - len(text)


def test_a_follow_up_reads_only_what_is_new(model):
    history = []
    say(model, history, "Look. " * 100)
    step = [*history, Message("tool", (ToolResult("1", "a", "Much. " * 100),))]
    history = [*step, model.reply(replace(AGENT, messages=step), RunIO())]
    assert say(model, history, "And then?") < FRAME


def test_a_new_task_and_a_rewind_keep_the_prefix_after_a_long_conversation(model):
    history = []
    assert max(say(model, history, f"Step {n}. " * 20) for n in range(10)) < FRAME
    assert say(model, history[:-2], "No, this.") < 200  # from a checkpoint
    assert say(model, history[:2], "Back to the start.") < 300
    assert max(say(model, history, f"More {n}. " * 20) for n in range(6)) < 2500
    assert say(model, [], "Something else.") < FRAME


def test_a_repair_of_the_answer_keeps_the_tools_in_the_prompt(model):
    history = []
    say(model, history, "Count. " * 50)
    repair = replace(AGENT, messages=[*history, user("As JSON.")], must_answer=True)
    reply = model.reply(replace(repair, schema={"enum": [7]}, max_tokens=200), RunIO())
    assert reply.text.strip() == "7" and reply.usage.input - reply.usage.cached < FRAME + 8


def test_other_agents_and_tool_sets_reuse_what_they_share(model, io):
    def instructions_read(**changes):
        engine.running()[0].stop()
        io.events.clear()
        model.reply(replace(AGENT, messages=[user("hi")], **changes), io)
        return max((e.total or 0 for e in io.events if isinstance(e, Progress)), default=0)

    say(model, [], "hi")
    assert 300 < instructions_read(sections=[("agent", "Keep the books. " * 20)]) < 350
    # A recurrent state is saved where two tool sets part, which serves each later one.
    assert instructions_read(tools=[*TOOLS[:2], replace(TOOLS[2], name="d")]) > 1200
    assert instructions_read(tools=[*TOOLS[:2], replace(TOOLS[2], name="e")]) < 550


def test_warming_up_before_each_turn_costs_nothing_that_was_read(model):
    history = []
    for _ in range(3):
        for _ in range(2):
            model.warm(replace(AGENT, messages=tuple(history)), RunIO())
        assert say(model, history, "Go on. " * 30) < FRAME


def photo(side):
    PIL.Image.new("RGB", (side, side), "red").save(file := BytesIO(), "PNG")
    image = Image("image/png", b64encode(file.getvalue()).decode())
    return replace(AGENT, messages=[Message("user", (Text("What is it?"), image))])


@pytest.fixture
def default(model, projector, hub, tmp_path):
    weights = (tmp_path / "recurrent.gguf").read_bytes()
    hub.repos[names.parse(names.SMALL).repo] = {
        "a-Q4_K_M.gguf": weights,
        names.PROJECTOR: projector,
    }
    return Embedded(names.SMALL)


def test_the_default_fetches_its_projector_for_the_first_image_and_sees_it(default, hub):
    say(default, [], "hi")
    assert hub.downloads == ["a-Q4_K_M.gguf"]
    small, large, huge = (default.reply(photo(side), RunIO()) for side in (320, 640, 2400))
    assert small.text == "Fine." and hub.downloads[1:] == [names.PROJECTOR]
    assert large.usage.input - small.usage.input == 20 * 20 - 10 * 10
    assert huge.usage.input - small.usage.input == 1024 - 10 * 10
    assert Embedded(names.SMALL, offline=True).reply(photo(320), RunIO()).text == "Fine."
    store.remove(names.parse(names.SMALL))
    assert not store.installed()


def test_with_no_projector_a_photo_is_refused_and_not_guessed_at(default):
    say(default, [], "hi")
    with pytest.raises(ModelError, match="cannot see images"):
        Embedded(names.SMALL, offline=True).reply(photo(320), RunIO())

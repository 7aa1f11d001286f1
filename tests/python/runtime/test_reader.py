"""Model files as they come: untidy ones, external data, and what is not a model at all."""

import functools
import gzip
import io
import os
import resource
import tarfile
import zipfile

import numpy as np
import onnx
import pytest
from capi import Error, Session
from graphs import Builder, assert_close
from onnx import TensorProto, helper, numpy_helper

X = np.random.default_rng(0).standard_normal((2, 40), dtype=np.float32)
W = np.random.default_rng(1).standard_normal((40, 30), dtype=np.float32)


def tidy():
    g = Builder()
    return g.model(g.Neg(g.Relu(g.MatMul(g.input(X, ["n", 40]), W))))


def check(model, **options):
    assert_close(Session(model, **options).run([X])[0], -(X @ W).clip(0))


def newer_ir_version(model):
    model.ir_version = 99


def nodes_out_of_order(model):
    model.graph.node.reverse()


def weights_listed_as_inputs(model):
    name = model.graph.initializer[0].name
    model.graph.input.insert(0, helper.make_tensor_value_info(name, TensorProto.FLOAT, W.shape))


def minus_one_for_a_dynamic_dimension(model):
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = -1


def wrong_shape_hints(model):
    for hints, node in [(model.graph.value_info, 0), (model.graph.output, -1)]:
        name = model.graph.node[node].output[0]
        del hints[:]
        hints.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, [9, 9, 9]))


def weights_as_a_list_of_floats(model):
    weight = model.graph.initializer[0]
    weight.CopyFrom(helper.make_tensor(weight.name, TensorProto.FLOAT, W.shape, W.flatten()))


def weights_in_a_constant_node(model):
    weight = model.graph.initializer.pop()
    model.graph.node.append(helper.make_node("Constant", [], [weight.name], value=weight))


def the_standard_domain_spelled_out(model):
    model.opset_import[0].domain = model.graph.node[0].domain = "ai.onnx"


def names_with_spaces_and_accents(model):
    model.graph.input[0].name = model.graph.node[0].input[0] = "entrée 猫: 0"


@pytest.mark.parametrize(
    "untidy",
    [
        newer_ir_version,
        nodes_out_of_order,
        weights_listed_as_inputs,
        minus_one_for_a_dynamic_dimension,
        wrong_shape_hints,
        weights_as_a_list_of_floats,
        weights_in_a_constant_node,
        the_standard_domain_spelled_out,
        names_with_spaces_and_accents,
    ],
)
def test_an_untidy_file_gives_the_same_answer(untidy, tmp_path):
    model = tidy()
    untidy(model)
    path = tmp_path / "mon modèle (1).bin"
    path.write_bytes(model.SerializeToString())
    check(path)
    check(model)


@pytest.mark.parametrize("opset", range(7, onnx.defs.onnx_opset_version() + 1))
def test_every_opset_is_read(opset):
    model = tidy()
    model.opset_import[0].version = opset
    check(model)


@pytest.mark.parametrize(("opset", "cause"), [(6, "opset"), (1000, "newer than")])
def test_an_opset_out_of_range_is_named(opset, cause):
    model = tidy()
    model.opset_import[0].version = opset
    with pytest.raises(Error, match=cause):
        Session(model)


def save_external(folder, location="poids é.bin"):
    model = tidy()
    weight = model.graph.initializer[0]
    folder.mkdir(exist_ok=True, parents=True)
    (folder / "poids é.bin").write_bytes(b"padding" + weight.raw_data)
    onnx.external_data_helper.set_external_data(weight, location, 7, W.nbytes)
    weight.ClearField("raw_data")
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def test_external_data_is_found_beside_the_model(tmp_path, monkeypatch):
    path = save_external(tmp_path / "a b")
    check(path)
    check(path.read_bytes(), data_folder=os.fsencode(path.parent))
    with pytest.raises(Error, match="data_folder"):
        Session(path.read_bytes())
    monkeypatch.chdir(path.parent)
    check("model.onnx")


def test_external_data_is_found_behind_the_links_of_a_hub_cache(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/main/onnx"
    save_external(blobs)
    snapshot.mkdir(parents=True)
    for digest, file in enumerate(list(blobs.iterdir())):
        file.rename(blobs / str(digest))
        (snapshot / file.name).symlink_to(f"../../../blobs/{digest}")
    check(snapshot / "model.onnx")


def link_into_hub_cache(cache, model_blob, data_blob):
    """As huggingface_hub lays it out, with a store that all repositories share."""
    snapshot = cache / "models--a--b/snapshots/main"
    save_external(snapshot)
    for name, blob in [("model.onnx", model_blob), ("poids é.bin", data_blob)]:
        (cache / blob).parent.mkdir(parents=True, exist_ok=True)
        (snapshot / name).symlink_to((snapshot / name).rename(cache / blob))
    for store in (cache / "blobs", cache / "../other/blobs"):
        store.mkdir(parents=True, exist_ok=True)
        (store / ".huggingface-shared-blobs").write_text("1")
    return snapshot / "model.onnx"


@pytest.mark.parametrize("model_blob", ["blobs/4c/4c01", "models--a--b/blobs/4c01"])
@pytest.mark.parametrize("data_blob", ["blobs/95/9502", "models--a--b/blobs/9502"])
def test_external_data_is_found_in_the_shared_store_of_a_hub_cache(tmp_path, model_blob, data_blob):
    check(link_into_hub_cache(tmp_path / "hub", model_blob, data_blob))


@pytest.mark.parametrize("data_blob", ["../token", "../other/blobs/95/9502", "some/other/file"])
def test_a_link_out_of_a_hub_caches_blobs_is_refused(tmp_path, data_blob):
    with pytest.raises(Error, match="outside the model's folder"):
        Session(link_into_hub_cache(tmp_path / "hub", "blobs/4c/4c01", data_blob))


def test_a_model_may_have_more_data_files_than_the_process_has_descriptors(tmp_path):
    g, weights = Builder(), np.arange(200 * 512, dtype=np.float32).reshape(200, 512) % 7
    model = g.model(functools.reduce(g.Add, weights, g.input(weights[0])))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, all_tensors_to_one_file=False)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/proc/self/fd")) + 20, limits[1]))
    try:
        session = Session(tmp_path / "m.onnx")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    np.testing.assert_array_equal(session.run(g.feeds)[0], weights[0] + weights.sum(0))


@pytest.mark.parametrize("location", ["../other/poids é.bin", "{other}/poids é.bin", "link"])
def test_external_data_outside_the_folder_is_refused(tmp_path, location):
    other = save_external(tmp_path / "other").parent
    path = save_external(tmp_path / "own", location.format(other=other))
    (path.parent / "link").symlink_to(other / "poids é.bin")
    with pytest.raises(Error, match="outside the model's folder"):
        Session(path)


def test_a_short_or_missing_data_file_is_named(tmp_path):
    path = save_external(tmp_path)
    os.truncate(tmp_path / "poids é.bin", 100)
    with pytest.raises(Error, match=r"poids é\.bin.*truncated"):
        Session(path)
    os.remove(tmp_path / "poids é.bin")
    with pytest.raises(Error, match=r"poids é\.bin, which belongs beside the model"):
        Session(path)


def archive(kind):
    buffer = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(buffer, "w") as file:
            file.writestr("model.onnx", tidy().SerializeToString())
    else:
        with tarfile.open(fileobj=buffer, mode="w") as file:
            file.addfile(tarfile.TarInfo("model.onnx"))
    return buffer.getvalue()


NEAR_MISSES = {
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n",
    "web page": b"\xef\xbb\xbf\r\n<!DOCTYPE html><html></html>",
    "zip archive": archive("zip"),
    "tar archive": archive("tar"),
    "gzip archive": gzip.compress(tidy().SerializeToString(), mtime=0),
    "PyTorch": b"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19.",
    "safetensors": (18).to_bytes(8, "little") + b'{"__metadata__":0}',
    "GGUF": b"GGUF\x03" + bytes(40),
    "Ascend": b"IMOD" + bytes(252),
}


@pytest.mark.parametrize("diagnosis", NEAR_MISSES)
def test_a_near_miss_is_told_for_what_it_is(diagnosis):
    with pytest.raises(Error, match=diagnosis) as failure:
        Session(NEAR_MISSES[diagnosis])
    assert failure.value.status == "FRL_BAD_MODEL"


def test_a_cycle_and_an_undefined_value_are_named():
    model = tidy()
    model.graph.node[0].input[0] = model.graph.node[2].output[0]
    with pytest.raises(Error, match="cycle"):
        Session(model)
    model.graph.node[0].input[0] = "ghost"
    with pytest.raises(Error, match="ghost"):
        Session(model)


def test_a_weight_whose_size_is_wrong_or_overflows_is_refused():
    for dims in ([40, 31], [2**40, 2**40], [-1, 30]):
        model = tidy()
        model.graph.initializer[0].dims[:] = dims
        with pytest.raises(Error, match=model.graph.initializer[0].name):
            Session(model)


def nested(depth):
    """Each branch reads a value and a weight of the outermost graph."""
    graph = helper.make_graph([helper.make_node("Add", ["x", "w"], ["y"])], "leaf", [], [])
    other = helper.make_graph([], "other", [], [helper.make_empty_tensor_value_info("x")])
    graph.output.append(helper.make_empty_tensor_value_info("y"))
    for _ in range(depth):
        node = helper.make_node("If", ["flag"], ["y"], else_branch=other)
        outer = helper.make_graph([node], "outer", [], graph.output)
        branch = outer.node[0].attribute.add(name="then_branch", type=onnx.AttributeProto.GRAPH)
        branch.g.CopyFrom(graph)
        graph = outer
    graph.input.append(helper.make_tensor_value_info("x", TensorProto.FLOAT, None))
    graph.input.append(helper.make_tensor_value_info("flag", TensorProto.BOOL, []))
    graph.initializer.append(numpy_helper.from_array(X, "w"))
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])


def test_subgraphs_see_outer_values_and_their_depth_is_bounded():
    session = Session(nested(20))
    assert_close(session.run([X, np.True_])[0], X + X)
    assert_close(session.run([X, np.False_])[0], X)
    with pytest.raises(Error, match="nest"):
        Session(nested(40))

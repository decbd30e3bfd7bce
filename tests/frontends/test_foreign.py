import pickle
import zipfile

import pytest

import tagforge
from tagforge.errors import InputError
from tagforge.frontends import load_tagger


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (pickle.dumps({}), "pickle"),
        (pickle.dumps(0x1950A86A20F9469CFC6C, 2), "PyTorch"),
        (b'\x80\0\0\0\0\0\0\0{"w":{"dtype":"F32","data_offsets":[0,4]}}', "safetensors"),
        (b"\x1c\0\0\0TFL3", "TensorFlow Lite"),
        (b"\n2\n\x05input\x12\x0bPlaceholder*", "frozen TensorFlow graph"),
        (b"CBM1\0\0", "CatBoost"),
    ],
)
def test_a_format_that_is_not_read_is_named(data, name, tmp_path):
    (tmp_path / "model").write_bytes(data)
    with pytest.raises(InputError, match=f"model: this is a {name}"):
        load_tagger(tmp_path / "model")


def test_a_pytorch_archive_and_an_hls4ml_project_are_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.pt", "w") as archive:
        archive.writestr("model/data.pkl", b"")
    with pytest.raises(InputError, match=r"PyTorch.*torch\.onnx\.export"):
        load_tagger(tmp_path / "model.pt")
    (tmp_path / "hls4ml_config.yml").touch()
    with pytest.raises(InputError, match=r"hls4ml.*\.fml"):
        load_tagger(tmp_path)
    with pytest.raises(InputError, match=r"hls4ml.*\.fml"):
        tagforge.build(tmp_path / "hls4ml_config.yml", output=tmp_path / "core")

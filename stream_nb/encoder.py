"""Sentence encoders: any model that has an ONNX file, from a hub by name or from a folder.

Texts are encoded singly, since a quantised model's output depends on the rest of its batch.
"""

import json
import logging
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from stream_nb.errors import SettingsError
from stream_nb.vectors import MOST_DIMENSIONS, TAG_BYTES, to_vector

log = logging.getLogger(__name__)

Numbers = NDArray[np.floating]

_TOKENS: Final = 64  # The opening says what a ticket is about, and time grows with the length.
_CHARACTERS: Final = 16 * _TOKENS
_MODELS: Final = (
    "onnx/model_quantized.onnx",
    "onnx/model.onnx",
    "model_quantized.onnx",
    "model.onnx",
)
_TOKENISER: Final = "tokenizer.json"
_POOLING: Final = "1_Pooling/config.json"
_MODULES: Final = "modules.json"
_POOLED: Final = "sentence_embedding"
_LONGEST_WAIT: Final = 86_400  # Seconds.
_POOLINGS: Final[dict[str, Callable[[Numbers], Numbers]]] = {
    "cls_token": lambda tokens: tokens[0],
    "lasttoken": lambda tokens: tokens[-1],
    "max_tokens": lambda tokens: tokens.max(axis=0),
    "mean_tokens": lambda tokens: tokens.mean(axis=0),
}


def _model_in(folder: Path) -> Path | None:
    has_tokeniser = (folder / _TOKENISER).is_file()
    return next((folder / n for n in _MODELS if has_tokeniser and (folder / n).is_file()), None)


def _folder_of(name: str) -> Path:
    """A model that was downloaded once is used as it is, with no network."""
    from huggingface_hub import (
        constants,
        errors,
        list_repo_files,
        snapshot_download,
        try_to_load_from_cache,
    )

    if Path(name).is_dir():
        return Path(name)
    with suppress(errors.HFValidationError):
        cached = try_to_load_from_cache(name, _TOKENISER)
        if isinstance(cached, str) and _model_in(Path(cached).parent):
            return Path(cached).parent
    # Behind a mirror this may be set to years, which overflows the HTTP client's wait to connect.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
    try:
        listed = list_repo_files(name)
        model = next((f"{file}*" for file in _MODELS if file in listed), _TOKENISER)
        log.info("Downloading the encoder %s. That happens once.", name)
        return Path(snapshot_download(name, allow_patterns=[model, _TOKENISER, _POOLING, _MODULES]))
    except Exception as error:  # The hub's client raises those of its HTTP library too.
        cause = str(error).strip().partition("\n")[0]
        raise SettingsError(
            f"the encoder {name} is no folder, and cannot be downloaded: {cause}"
        ) from None


def _read(path: Path, otherwise: Any) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else otherwise


class OnnxEncoder:
    def __init__(self, folder: Path, model: Path) -> None:
        import onnxruntime
        import tokenizers

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self._inputs = [one.name for one in self._session.get_inputs()]
        outputs = [one.name for one in self._session.get_outputs()]
        self._output = [_POOLED if _POOLED in outputs else outputs[0]]
        if _POOLED not in outputs and "Dense" in str(_read(folder / _MODULES, "")):
            raise ValueError("its ONNX file lacks its last layers")
        tokeniser = tokenizers.Tokenizer.from_file(str(folder / _TOKENISER))
        tokeniser.padding, tokeniser.truncation = None, tokenizers.Truncation(max_length=_TOKENS)
        self._tokeniser = tokeniser.compile()
        modes = _read(folder / _POOLING, {})
        chosen = (mode for mode in _POOLINGS if modes.get(f"pooling_mode_{mode}"))
        mode = next(chosen, "mean_tokens")
        self._pool = _POOLINGS[mode]
        parts = (model.read_bytes(), (folder / _TOKENISER).read_bytes(), mode.encode())
        self.tag = zlib.crc32(b"".join(parts)).to_bytes(TAG_BYTES)
        if (size := len(self.encode("a")) - TAG_BYTES) > MOST_DIMENSIONS:
            raise ValueError(f"it has {size} dimensions, expected at most {MOST_DIMENSIONS}")

    def encode(self, text: str) -> bytes:
        ids = np.array([self._tokeniser.encode(text[:_CHARACTERS]).ids or [0]], np.int64)
        given = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.arange(ids.size)[None],
        }
        [[output]] = self._session.run(self._output, {name: given[name] for name in self._inputs})
        return to_vector(self.tag, self._pool(output) if output.ndim > 1 else output)


@cache
def load_encoder(name: str) -> OnnxEncoder:
    try:
        folder = _folder_of(name)
        if model := _model_in(folder):
            return OnnxEncoder(folder, model)
        raise ValueError(f"expected {_TOKENISER}, and one of {', '.join(_MODELS)}")
    except ImportError:
        raise SettingsError(
            '`encoder` needs an extra: pip install ".[encoder]" in a clone of stream-nb'
        ) from None
    except SettingsError:
        raise
    except (
        Exception
    ) as error:  # Neither onnxruntime's errors nor the tokeniser's have a base class.
        raise SettingsError(f"cannot use the encoder {name}: {error}") from None

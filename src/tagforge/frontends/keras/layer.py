"""One call of a Keras layer, and the table that says which function computes it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from tagforge.frontends.keras.files import Single, Weights
from tagforge.frontends.network import Network
from tagforge.taggers.graph.builder import Tensor

_F = TypeVar("_F", bound=Callable)


@dataclass
class Layer:
    """`mask` tells which steps of a sequence count. A handler may read it, and set it for its result.

    `others` are the tensors that it was given after its first, as attention is.
    """

    graph: Network
    kind: str
    config: dict[str, Any]
    weights: Weights
    is_keras_2: bool
    mask: Tensor | None = None
    others: Sequence[Any] = ()

    def __getitem__(self, key: str) -> Any:
        return plain(self.config[key])

    def get(self, key: str, default: Any = None) -> Any:
        return plain(self.config.get(key, default))

    @property
    def is_qkeras(self) -> bool:
        return self.kind.startswith("Q")

    def arrays(self, *roles: str) -> list[Single]:
        """The weights in the order of their making, without those that pruning has removed."""
        arrays, masks = self.weights.arrays(*roles), self.weights.masks()
        for k, array in enumerate(arrays):
            if masks and masks[0].shape == array.shape:
                arrays[k] = array * masks.pop(0)
        return arrays


class Handler(NamedTuple):
    """`compute` takes the layer and its input, or the list of them. It understands the `settings`."""

    compute: Callable[[Layer, Any], Any]
    settings: frozenset[str]
    keeps_mask: bool


HANDLERS: dict[str, Handler] = {}


def handles(kinds: str, settings: str = "", keeps_mask: bool = False) -> Callable[[_F], _F]:
    """Enter a function in `HANDLERS`. Both texts are lists of words."""

    def enter(compute: _F) -> _F:
        HANDLERS.update(
            dict.fromkeys(kinds.split(), Handler(compute, frozenset(settings.split()), keeps_mask))
        )
        return compute

    return enter


def plain(value: Any) -> Any:
    """A saved setting without Keras's wrapping of tuples, arrays and tensors."""
    if isinstance(value, dict) and value.get("class_name") in ("__numpy__", "__tensor__", "__tuple__"):
        return value["items"] if "items" in value else value["config"]["value"]
    return value

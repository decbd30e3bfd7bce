"""Finds the sums that a layer's rows should share, by simulated annealing on their price in LUTs.

Inputs, rows and shared sums are all *nodes*, and each but the inputs is a weighted sum of others. Taking a
multiple of a shared sum's terms out of a node and putting that multiple of the sum in changes no value,
whether or not the node held those terms. Every move is made of that step.
"""

from collections.abc import Callable
from typing import Annotated, Any

import numba
import numpy as np
from numpy.typing import NDArray

from tagforge.compiler.lowering.sums import digit_counts
from tagforge.system.jit import jit

_MOST_INPUTS, _MOST_NODES, _COLUMNS, _MOST_TERMS = 64, 1280, 72, 7
# Prices are in twentieths of a LUT. These are those of a bit to be added, a LUT that is left with one full
# adder, a half adder and a carry chain.
_BIT, _LONE_ADDER, _ODD_ADDER, _HALF_ADDER, _CHAIN = 10, 10, 8, 2, 10
# The temperatures, as shares of an average term's price.
_HOT, _COLD = 1.1, 0.08
# Where each kind of move ends among a hundred. The rest change a sum's level.
_SHARE, _COVER, _DISSOLVE, _DESTROY, _ALTER = 20, 30, 45, 50, 97
_MOST_FOUND, _MOST_CHANGES = 64, 2048

_NODE = np.dtype(
    [
        ("price", "i8"),
        ("bits", "i8"),
        ("level", "i8"),  # above those of its terms
        ("is_row", "i8"),
        ("beyond", "i8"),  # the bits of its terms that lie above its own
        ("n_terms", "i8"),
        ("n_users", "i8"),
        ("trial", "i8"),  # the last that priced it, at `new_price`
        ("new_price", "i8"),
        ("rises", "i2", _COLUMNS),  # by how much each column of its bits is taller than the one below
        ("terms", "i2", _MOST_NODES),
        ("users", "i2", _MOST_NODES),
        ("weights", "i8", _MOST_NODES),
        ("of_inputs", "i8", _MOST_INPUTS),
    ]
)
_SEARCH = np.dtype(
    [
        ("random", "u8"),
        ("inputs", "i8"),
        ("first_shared", "i8"),
        ("end", "i8"),  # of the nodes that have ever been used
        ("depth", "i8"),
        ("spans", "i8", _MOST_INPUTS),
        ("n_changes", "i8"),
        ("changes", "i8", (_MOST_CHANGES + 4 * _MOST_NODES, 3)),
        ("found", "i8", (_MOST_FOUND, 2)),
    ]
)
Node = Annotated[Any, numba.from_dtype(_NODE)]
Nodes = Annotated[Any, numba.from_dtype(_NODE)[::1]]
Search = Annotated[Any, numba.from_dtype(_SEARCH)]
Limits = Annotated[Any, numba.int64[:, ::1]]


def _compiled(function: Callable[..., Any]) -> Any:
    """For its annotated types only, or Numba would compile it again for each constant that it is given."""
    kinds = (kind for name, kind in function.__annotations__.items() if name != "return")
    signature = tuple(numba.int64 if kind is int else kind.__metadata__[0] for kind in kinds)
    return jit(signature, error_model="numpy", no_cfunc_wrapper=True)(function)


def shared_sums(
    weights: NDArray[np.int64], spans: NDArray[np.int64], depth: int, moves: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The weights of the shared sums and then of the rows. The columns are the inputs and then those sums.

    `spans` has the size of each input's range. A sum reads only earlier ones, at most `depth` deep.
    """
    rows, inputs = weights.shape
    digits = int(digit_counts(weights).sum())
    nodes, search = np.zeros(min(inputs + rows + digits // 3 + 4, _MOST_NODES), _NODE), np.zeros(1, _SEARCH)
    search["random"], search["inputs"], search["depth"] = 0x9E3779B97F4A7C15, inputs, depth
    search["first_shared"] = search["end"] = inputs + rows
    search["spans"][0, :inputs] = spans
    nodes["bits"][:inputs] = [span.bit_length() for span in spans.tolist()]
    nodes["of_inputs"][: inputs + rows, :inputs] = np.vstack([np.eye(inputs, dtype=np.int64), weights])
    # What a move may cost, in rising order, for each step of the cooling.
    term = _BIT * nodes["bits"][:inputs].mean()
    limits = np.outer(term * np.geomspace(_HOT, _COLD, 32), -np.log(np.linspace(1, 0, 256, endpoint=False)))
    _anneal(nodes, search[0], limits.round().astype(np.int64), moves // len(limits))
    shared = [
        k for k in np.argsort(nodes["level"], kind="stable") if k >= inputs + rows and nodes["n_users"][k]
    ]
    matrix = nodes["weights"][:, [*range(inputs), *shared]]
    return matrix[shared], matrix[inputs : inputs + rows]


@_compiled
def _below(search: Search, count: int) -> int:
    """A random number, the same on every machine."""
    search.random = search.random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return numba.int64(search.random >> np.uint64(33)) * count >> 31


@_compiled
def _ones(bits: int) -> int:
    count = 0
    while bits:
        bits &= bits - 1
        count += 1
    return count


@_compiled
def _digits(weight: int) -> int:
    return _ones(3 * abs(weight) ^ abs(weight))


@_compiled
def _length(size: int) -> int:
    count = 0
    while size:
        size >>= 1
        count += 1
    return count


@_compiled
def _some_digit(search: Search, weight: int) -> int:
    """A signed power of two from one of the weight's shortest spellings."""
    size = abs(weight)
    if not size & size - 1:
        return weight
    places = (3 * size ^ size) >> 1
    for _ in range(_below(search, _ones(places))):
        places &= places - 1
    digit = places & -places
    digit *= (-1 if size >> 1 & digit else 1) * (1 if weight > 0 else -1)
    other = (digit, digit, -digit, digit >> 1)[_below(search, 4)]
    return other if _digits(weight - other) < _digits(weight) else digit


@_compiled
def _stack(node: Node, weight: int, bits: int, count: int) -> None:
    places, column = (3 * abs(weight) ^ abs(weight)) >> 1, 0
    while places:
        if places & 1:
            node.beyond += count * max(column + bits - node.bits, 0)
            node.rises[min(column, _COLUMNS - 1)] += count
            node.rises[min(column + bits, _COLUMNS - 1)] -= count
        places, column = places >> 1, column + 1


@_compiled
def _add(nodes: Nodes, user: int, term: int, amount: int) -> None:
    own, other = nodes[user], nodes[term]
    before = own.weights[term]
    own.weights[term] = after = before + amount
    _stack(own, before, other.bits, -1)
    _stack(own, after, other.bits, 1)
    if after and not before:
        own.terms[own.n_terms], other.users[other.n_users] = term, user
        own.n_terms += 1
        other.n_users += 1
    elif before and not after:
        own.n_terms -= 1
        other.n_users -= 1
        place, others_place = own.n_terms, other.n_users
        while own.terms[place] != term:
            place -= 1
        while other.users[others_place] != user:
            others_place -= 1
        own.terms[place], other.users[others_place] = own.terms[own.n_terms], other.users[other.n_users]


@_compiled
def _change(nodes: Nodes, search: Search, user: int, term: int, amount: int) -> None:
    """`_add`, so that it can be undone."""
    _add(nodes, user, term, amount)
    change = search.changes[search.n_changes]
    change[0], change[1], change[2] = user, term, amount
    search.n_changes += 1


@_compiled
def _price(node: Node) -> int:
    """Of its compressor tree. A row's constant fills some of the room that its LUTs have left."""
    price, height, carries, most = _BIT * node.beyond, 0, 0, 0
    for column in range(min(node.bits, _COLUMNS - 1)):
        height += node.rises[column]
        total = height + carries
        adders, carries = max(total - 1, 0) >> 1, total >> 1
        most = max(most, adders)
        price += _BIT * adders + _HALF_ADDER * (carries - adders)
        if adders & 1:
            price += (_LONE_ADDER if adders == 1 else _ODD_ADDER) >> node.is_row * adders
    return price + _CHAIN * (most + 1 - (most > 1)) // 2 if most else price


@_compiled
def _measure(nodes: Nodes, search: Search, number: int) -> None:
    span = 0
    for k in range(search.inputs):
        span += abs(nodes[number].of_inputs[k]) * search.spans[k]
    nodes[number].bits = _length(span)


@_compiled
def _extra(nodes: Nodes, user: int, shared: int, factor: int) -> int:
    """Roughly what `_substitute` adds to the user's price."""
    own, other = nodes[user], nodes[shared]
    weight = own.weights[shared]
    bits = (_digits(weight + factor) - _digits(weight)) * (other.bits + 1)
    for k in range(other.n_terms):
        term = other.terms[k]
        weight = own.weights[term]
        bits += (_digits(weight - factor * other.weights[term]) - _digits(weight)) * (nodes[term].bits + 1)
    return _BIT * bits


@_compiled
def _substitute(nodes: Nodes, search: Search, user: int, shared: int, factor: int) -> None:
    other = nodes[shared]
    if search.n_changes >= _MOST_CHANGES:
        return
    for k in range(other.n_terms):
        _change(nodes, search, user, other.terms[k], -factor * other.weights[other.terms[k]])
    _change(nodes, search, user, shared, factor)


@_compiled
def _cover(nodes: Nodes, search: Search, user: int, term: int, barred: int, limit: int) -> None:
    """Put in the best of the shared sums that hold this term, if it adds less than the limit."""
    best = best_factor = 0
    for k in range(nodes[term].n_users if nodes[user].weights[term] else 0):
        shared = nodes[term].users[k]
        if nodes[shared].level < nodes[user].level and shared != barred:
            digit, own = (
                _some_digit(search, nodes[user].weights[term]),
                _some_digit(search, nodes[shared].weights[term]),
            )
            extra = _extra(nodes, user, shared, digit // own) if abs(digit) >= abs(own) else limit
            if extra < limit:
                best, best_factor, limit = shared, digit // own, extra
    if best:
        _substitute(nodes, search, user, best, best_factor)


@_compiled
def _dissolve(nodes: Nodes, search: Search, user: int, shared: int, factor: int) -> None:
    """Give the user a shared sum's terms, and let it look for other sums that hold them."""
    _substitute(nodes, search, user, shared, -factor)
    for k in range(nodes[shared].n_terms):
        _cover(nodes, search, user, nodes[shared].terms[k], shared, 0)


@_compiled
def _new_sum(nodes: Nodes, search: Search, count: int) -> int:
    """Of the first terms in `found`, without their common power of two. 0 if there is no room."""
    level = common = 0
    for k in range(count):
        level, common = max(level, nodes[search.found[k, 0]].level + 1), common | search.found[k, 1]
    number = search.first_shared
    while number < len(nodes) and (nodes[number].n_terms or nodes[number].n_users):
        number += 1
    if level > search.depth or number == len(nodes):
        return 0
    node, search.end = nodes[number], max(search.end, number + 1)
    node.level = level
    for place in range(search.inputs):
        node.of_inputs[place] = 0
    for k in range(count):
        term, weight = search.found[k, 0], search.found[k, 1] // (common & -common)
        search.found[k, 1] = weight
        for place in range(search.inputs):
            node.of_inputs[place] += weight * nodes[term].of_inputs[place]
    _measure(nodes, search, number)
    for k in range(count):
        _change(nodes, search, number, search.found[k, 0], search.found[k, 1])
    return number if node.n_terms else 0


@_compiled
def _spread(nodes: Nodes, search: Search, shared: int) -> None:
    """Put a new sum wherever it saves."""
    term = nodes[shared].terms[0]
    own = _some_digit(search, nodes[shared].weights[term])
    for k in range(nodes[term].n_users - 1, -1, -1):
        user = nodes[term].users[k]
        size = abs(nodes[user].weights[term])
        if nodes[user].level <= nodes[shared].level:
            continue
        place = max(size & -size, abs(own))
        while place < 2 * size and place <= 2 * abs(nodes[user].weights[term]):
            for factor in (place // own, -place // own):
                weight = nodes[user].weights[term]
                if (
                    _digits(weight - factor * own) < _digits(weight)
                    and _extra(nodes, user, shared, factor) < 0
                ):
                    _substitute(nodes, search, user, shared, factor)
            place *= 2


@_compiled
def _share(nodes: Nodes, search: Search, user: int, term: int, digit: int) -> None:
    """Make a sum of terms that this user and another hold in the same proportion."""
    partner = nodes[term].users[_below(search, nodes[term].n_users)]
    own, other = nodes[user], nodes[partner]
    others_digit, found, count = _some_digit(search, other.weights[term]), search.found, 1
    if partner == user and digit == others_digit:
        return
    found[0, 0], found[0, 1] = term, digit
    up, down = others_digit // digit, digit // others_digit
    for k in range(own.n_terms):
        candidate = own.terms[k]
        left, others = own.weights[candidate], other.weights[candidate]
        if candidate == term:
            left, others = left - digit, others - others_digit
        while left and others and count < _MOST_FOUND:
            part = _some_digit(search, left)
            left -= part
            scaled = part * up if abs(others_digit) >= abs(digit) else part // down * (abs(part) >= abs(down))
            if _digits(others - scaled) < _digits(others):
                others -= scaled
                place = 1 + _below(search, count)
                found[count, 0], found[count, 1] = found[place, 0], found[place, 1]
                found[place, 0], found[place, 1] = candidate, part
                count += 1
    size = (2, 3, 3, 3, 3, 3, 5, _MOST_TERMS)[_below(search, 8)]
    shared = _new_sum(nodes, search, min(count, size)) if count > 2 or count == size else 0
    if shared:
        _spread(nodes, search, shared)


@_compiled
def _alter(nodes: Nodes, search: Search, user: int, shared: int, factor: int) -> None:
    """Let a shared sum take in another of the user's terms, lose one of its own, or both."""
    own, other, found, kind = nodes[user], nodes[shared], search.found, _below(search, 4)
    count = other.n_terms
    if not 0 < count <= _MOST_TERMS:
        return
    for k in range(count):
        found[k, 0], found[k, 1] = other.terms[k], factor * other.weights[other.terms[k]]
    if kind:
        term = own.terms[_below(search, own.n_terms)]
        if term == shared:
            return
        found[count, 0], found[count, 1] = term, _some_digit(search, own.weights[term])
        # It is hopeless unless another user holds that term too.
        agree = 0
        for k in range(other.n_users):
            each = nodes[other.users[k]]
            weight = each.weights[term]
            agree += _digits(weight - found[count, 1] * each.weights[shared] // factor) < _digits(weight)
        if agree < 2:
            return
        count += 1
    if kind != 1:
        k = _below(search, other.n_terms)
        found[count, 0], found[count, 1] = found[k, 0], -_some_digit(search, found[k, 1])
        count += 1
    altered = _new_sum(nodes, search, count)
    if altered:
        while other.n_users and search.n_changes < _MOST_CHANGES:
            each = other.users[other.n_users - 1]
            _substitute(nodes, search, each, shared, -nodes[each].weights[shared])
        _spread(nodes, search, altered)
        for k in range(search.n_changes):
            if search.changes[k, 1] == shared:
                for place in range(other.n_terms):
                    _cover(nodes, search, search.changes[k, 0], other.terms[place], shared, 0)


@_compiled
def _move_level(nodes: Nodes, search: Search, shared: int) -> None:
    node, low, high = nodes[shared], 1, search.depth
    for k in range(node.n_terms):
        low = max(low, nodes[node.terms[k]].level + 1)
    for k in range(node.n_users):
        high = min(high, nodes[node.users[k]].level - 1)
    node.level = low + _below(search, high + 1 - low)


@_compiled
def _settle(nodes: Nodes, search: Search, trial: int, limit: int) -> None:
    """Drop the sums that have lost their users. Keep the changes if they cost less than the limit."""
    changes, done, extra = search.changes, 0, 0
    while done < search.n_changes < _MOST_CHANGES:
        for number in (changes[done, 0], changes[done, 1]):
            node = nodes[number]
            while number >= search.first_shared and node.n_terms and not node.n_users:
                _change(nodes, search, number, node.terms[0], -node.weights[node.terms[0]])
        done += 1
    for k in range(search.n_changes):
        node = nodes[changes[k, 0]]
        if node.trial != trial:
            node.trial, node.new_price = trial, _price(node)
            extra += node.new_price - node.price
    for k in range(search.n_changes - 1, -1, -1):
        if extra <= limit and done == search.n_changes:
            nodes[changes[k, 0]].price = nodes[changes[k, 0]].new_price
        else:
            _add(nodes, changes[k, 0], changes[k, 1], -changes[k, 2])
    search.n_changes = 0


@_compiled
def _anneal(nodes: Nodes, search: Search, limits: Limits, moves: int) -> None:
    for row in range(search.inputs, search.first_shared):
        nodes[row].level, nodes[row].is_row = search.depth + 1, 1
        _measure(nodes, search, row)
        for term in range(search.inputs):
            _add(nodes, row, term, nodes[row].of_inputs[term])
        nodes[row].price = _price(nodes[row])
    for trial in range(1, len(limits) * moves):
        limit, kind = limits[trial // moves, _below(search, limits.shape[1])], _below(search, 100)
        shared_count = search.end - search.first_shared
        if kind < _COVER:
            user = search.inputs + _below(search, search.first_shared - search.inputs)
            user = (
                search.first_shared + _below(search, shared_count)
                if shared_count and not _below(search, 4)
                else user
            )
            if not nodes[user].n_terms:
                continue
            term = nodes[user].terms[_below(search, nodes[user].n_terms)]
            if kind < _SHARE:
                _share(nodes, search, user, term, _some_digit(search, nodes[user].weights[term]))
            else:
                _cover(nodes, search, user, term, 0, limit + 2 * _BIT)
        elif shared_count:
            term = search.first_shared + _below(search, shared_count)
            node = nodes[term]
            if not node.n_users:
                continue
            user = node.users[_below(search, node.n_users)]
            digit = _some_digit(search, nodes[user].weights[term])
            if kind < _DISSOLVE:
                _dissolve(nodes, search, user, term, digit)
            elif kind < _DESTROY:
                while 0 < node.n_users < 4 and search.n_changes < _MOST_CHANGES:
                    user = node.users[0]
                    _dissolve(nodes, search, user, term, nodes[user].weights[term])
            elif kind < _ALTER:
                _alter(nodes, search, user, term, digit)
            else:
                _move_level(nodes, search, term)
        if search.n_changes:
            _settle(nodes, search, trial, limit)

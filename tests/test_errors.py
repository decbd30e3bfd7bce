import argparse

import pytest

import tagforge
from tagforge.cli import command_parser, main
from tagforge.errors import InputError, with_keywords


def in_python(message):
    with pytest.raises(InputError) as raised, with_keywords():
        raise InputError(message)
    return str(raised.value)


def test_an_option_is_named_as_its_caller_gives_it(capsys):
    with pytest.raises(InputError, match=r"^max_luts is 0\."):
        tagforge.build(max_luts=0)
    assert main(["build", "--max-luts", "0"]) == 2
    assert "--max-luts is" in capsys.readouterr().err


def test_values_follow_their_keywords_and_commands_stay_commands():
    assert in_python("Give --budget-ns 5.6, or -o. See `tagforge simulate --list` for a--b.") == (
        "Give budget_ns=5.6, or output. See `tagforge simulate --list` for a--b."
    )


def test_every_flag_becomes_its_own_keyword():
    (verbs,) = (each for each in command_parser()._actions if isinstance(each, argparse._SubParsersAction))
    for verb in verbs.choices.keys() - {"sweep"}:
        for action in verbs.choices[verb]._actions:
            if action.option_strings:
                assert in_python(action.option_strings[-1]) == action.dest, verb

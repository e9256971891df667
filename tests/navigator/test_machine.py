from hypothesis import given, settings
from hypothesis import strategies as st

from navigator.engine.runner import ACTIONS
from navigator.machine import TABLE, Action, Event, ImpossibleEvent, Phase, advance

E, A = Event, Action
# What each action can lead to. The table must have a row for all of it, in every phase that the action runs in.
_ENDINGS = {E.DONE, E.ASKED, E.FAILED, E.CONTEXT_FULL}
LEADS_TO = {
    A.BEGIN: {E.TOPIC, E.GOAL, E.WORK, E.LANDED, E.FAILED, E.PARKED},
    A.CONSULT: _ENDINGS,
    A.HAND_OFF: {E.HANDED_OFF},
    A.ASK: {E.ANSWERED, E.PARKED},
    A.SAVE_IDEA: {E.ACCEPTED, E.REFUSED},
    A.ROUTE: {E.ACCEPTED, E.REFUSED, E.REASSIGNED},
    A.REVIEW_PLAN: {E.ACCEPTED, E.REFUSED, E.ANSWERED, E.DROPPED, E.PARKED},
    A.INSPECT: {E.ACCEPTED, E.REFUSED, E.REASSIGNED, E.ANSWERED, E.DROPPED, E.PARKED},
    A.LAND: {E.LANDED, E.REFUSED, E.PARKED},
    A.FINISH: {E.ENDED},
    A.FAIL: {E.ENDED, E.REASSIGNED},
    A.CANCEL: {E.ENDED},
    A.OFFER_CHOICES: {E.ENDED, E.REASSIGNED},
}


def events_after(phase, action):
    more = {E.TRIAGED, E.PLANNED} if (phase, action) == (Phase.TRIAGE, A.CONSULT) else set()
    return sorted(LEADS_TO[action] | more, key=lambda event: event.value)


def reachable(start):
    states, fresh = set(), [start]
    while fresh:
        if (state := fresh.pop()) not in states:
            states.add(state)
            fresh += [advance(state[0], event) for event in events_after(*state)] if state[1] is not A.REST else []
    return states


START = advance(Phase.DECIDE, E.START)


def test_every_action_is_reachable_and_has_a_performer():
    assert {action for _, action in reachable(START)} == set(Action) == {*ACTIONS, A.REST}


def test_the_table_has_no_row_that_cannot_happen():
    used = {
        (phase, event)
        for phase, action in reachable(START)
        if action is not A.REST
        for event in events_after(phase, action)
    }
    assert {(phase, event) for phase, row in TABLE.items() for event in row} == used | {(Phase.DECIDE, E.START)}


def test_a_task_can_come_to_rest_from_anywhere():
    assert all((Phase.DECIDE, A.REST) in reachable(state) for state in reachable(START))


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.integers(0, 59), max_size=60))
def test_no_walk_finishes_work_that_was_not_inspected_and_landed(choices):
    walk, state = [], START
    for choice in choices:
        if state[1] is A.REST:
            break
        options = events_after(*state)
        walk.append((state[1], event := options[choice % len(options)]))
        state = advance(state[0], event)
        if state[1] is A.FINISH:
            assert event is E.LANDED
        if state[1] is A.LAND:
            assert walk[-1] == (A.INSPECT, E.ACCEPTED)
        if event is E.PARKED:
            assert state == (Phase.DECIDE, A.REST)


@settings(derandomize=True, deadline=None, database=None)
@given(st.sampled_from(Phase), st.sampled_from(Event))
def test_an_event_without_a_row_is_refused(phase, event):
    try:
        assert advance(phase, event) == TABLE[phase][event]
    except ImpossibleEvent:
        assert event not in TABLE[phase]

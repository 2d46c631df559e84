"""The scheduler against a simulated world: seeded graphs, finishing orders, faults and kills."""

import random
from collections import Counter

import pytest

from frontier.model.events import AbortReason, Cause
from frontier.model.instructions import FinishReason, Outcome
from frontier.schedule.ticket import TRANSITIONS, TicketState
from support.simulated_user import WorldWithUser
from support.simulation import World


def assert_the_innocent_pay_nothing(world, seed):
    for id in world.ever_started - world.faulty_or_disputed:
        assert world.paid_workers[id] <= 1, f"seed {seed}: {id} paid for another's fault"
        assert world.outcomes.get(id) is not Outcome.FAILED, f"seed {seed}"


@pytest.mark.parametrize("fixed_port", [False, True])
def test_the_promises_hold_whatever_fails_and_in_whatever_order(fixed_port):
    counts = Counter()
    for seed in range(1000):
        world = World(seed, fixed_port=fixed_port).run()
        counts.update(world.outcomes.values())
        counts.update(world.counts)
        for id in world.started - world.faulty_or_disputed:
            assert world.paid_workers[id] == 1, f"seed {seed}: {id} paid for another's fault"
            assert world.outcomes[id] is Outcome.ACCEPTED, f"seed {seed}"
        for id, outcome in world.outcomes.items():
            blockers = {world.outcomes[blocker] for blocker in world.specs[id].blocked_by}
            assert (outcome is Outcome.BLOCKED) == bool(blockers & {Outcome.FAILED, Outcome.BLOCKED}), f"seed {seed}"
    assert (
        min(counts[outcome] for outcome in (Outcome.ACCEPTED, Outcome.FAILED, Outcome.BLOCKED, Outcome.WAITING)) > 100
    )
    assert min(counts[record] for record in ("Resolve", "Resolved", "Reviewed", "TicketPlanned", "Cancel")) > 50, counts
    assert all(
        counts[why]
        for why in set(FinishReason)
        - {FinishReason.HELD, FinishReason.OUTAGE, FinishReason.QUESTION, FinishReason.STOPPED}
    ), counts


@pytest.mark.parametrize("seeds", [range(9), range(9, 18)])
@pytest.mark.slow
def test_it_can_be_killed_at_every_line_of_its_ledger(seeds):
    for seed in seeds:
        for line in range(len(World(seed).run().ledger)):
            world = World(seed, kills=[line]).run()
            assert world.counts["kills"] == 1
            assert_the_innocent_pay_nothing(world, seed)


@pytest.mark.slow
def test_it_can_be_killed_again_and_again_and_replayed_from_bytes():
    kills = 0
    for seed in range(500):
        world = World(seed, kills=random.Random(seed).sample(range(250), 20), encodes_ledger=True).run()
        assert_the_innocent_pay_nothing(world, seed)
        kills += world.counts["kills"]
    assert kills > 3000


def test_without_faults_everything_lands_even_if_lanes_share_a_port():
    worlds = [World(seed, faults=False, fixed_port=True).run() for seed in range(300)]
    assert all(world.accepted == set(world.specs) and set(world.paid_workers.values()) == {1} for world in worlds)
    assert any("one-lane" in world.notices for world in worlds)


def test_lanes_are_given_up_only_for_a_command_that_is_green_alone():
    assert not any("one-lane" in World(seed).run().notices for seed in range(300))


HAZARDS = ("flakes", "outages", "races", "collisions")


@pytest.mark.parametrize("kills", [0, 10])
@pytest.mark.slow
def test_no_sound_ticket_fails_or_uses_a_follow_up_whatever_the_hazards(kills):
    counts = Counter()
    for seed in range(400):
        lines = random.Random(seed).sample(range(400), kills)
        world = World(seed, faults=False, fixed_port=seed % 3 == 0, kills=lines, hazards=HAZARDS).run()
        assert world.landed >= world.tickets, f"seed {seed}"
        assert not world.counts[Cause.RED], f"seed {seed}"
        assert all(world.paid_workers[id] == 1 for id in world.tickets - world.racers), f"seed {seed}"
        counts.update(world.counts)
    assert min(counts[what] for what in (Cause.RACED, Cause.CONFLICT, "outages", FinishReason.OUTAGE)) > 50, counts


@pytest.mark.slow
def test_beside_faulty_tickets_too_no_sound_one_fails_and_every_run_ends():
    for seed in range(600):
        world = World(seed, hazards=HAZARDS).run()
        for id in world.tickets - world.faulty_or_disputed:
            assert world.outcomes.get(id) is not Outcome.FAILED, f"seed {seed}"


def test_tickets_that_all_collide_cost_a_resolver_and_a_judge_each():
    for seed in range(400):
        world = World(seed, faults=False, hazards=["collisions"]).run()
        assert world.counts["Resolve"] <= max(len(world.colliders) - 1, 0), f"seed {seed}"
        assert world.counts["judges"] == len(world.tickets), f"seed {seed}"


def test_tickets_that_all_race_cost_at_most_one_more_worker_each():
    for seed in range(400):
        world = World(seed, faults=False, hazards=["races"]).run()
        assert max(world.paid_workers.values()) <= 2, f"seed {seed}"


def test_a_flake_here_and_there_does_not_cost_the_lanes():
    worlds = [World(seed, faults=False, hazards=["flakes"]).run() for seed in range(300)]
    once = [world for world in worlds if world.counts["Setback"] == 1]
    assert once and not any(world.notices for world in once)


@pytest.mark.parametrize("kills", [0, 6])
@pytest.mark.slow
def test_everything_lands_whenever_the_user_speaks_or_edits_the_tickets(kills):
    counts = Counter()
    for seed in range(250):
        lines = random.Random(seed).sample(range(300), kills)
        world = WorldWithUser(seed, faults=False, kills=lines, encodes_ledger=seed % 5 == 0).run()
        assert world.landed >= world.tickets, f"seed {seed}"
        assert not world.counts["SendBack"], f"seed {seed}"
        counts.update(world.counts)
    assert (
        min(counts[what] for what in ("Told", "Stopped", "Retried", FinishReason.QUESTION, FinishReason.HELD, "Cancel"))
        > 100
    ), counts


def test_the_promises_hold_when_the_user_speaks_among_faults():
    for seed in range(400):
        world = WorldWithUser(seed, hazards=HAZARDS if seed % 2 else ()).run()
        for id in world.tickets - world.faulty_or_disputed:
            assert world.outcomes.get(id) is not Outcome.FAILED, f"seed {seed}"


@pytest.mark.parametrize("world", [World, WorldWithUser])
def test_an_eager_run_keeps_every_promise(world):
    counts = Counter()
    for seed in range(400):
        hazards = HAZARDS if seed % 2 else ()
        kills = random.Random(seed).sample(range(400), seed % 3 * 4)
        played = world(seed, faults=seed % 4 > 1, kills=kills, hazards=hazards, eager=True).run()
        assert played.has_faults or played.landed >= played.tickets, f"seed {seed}"
        for id in played.tickets - played.faulty_or_disputed:
            assert played.outcomes.get(id) is not Outcome.FAILED, f"seed {seed}"
        counts.update(played.counts)
    prefetches = ("PrepareWorktree", "DiscardWorktree", "WarmUpLane", "JudgeEarly", "CrossCheckEarly", "ReviewEarly")
    assert (
        min(counts[what] for what in (*prefetches, "merged behind a blocker", AbortReason.NEEDS_ACCEPTED_BASE)) > 20
    ), counts


def test_every_transition_is_taken_by_some_run():
    # The world has no ticket that is built already. test_queue.py takes that move.
    untaken = TRANSITIONS - {(TicketState.PENDING, TicketState.QUEUED)}
    for seed in range(1000):
        untaken -= WorldWithUser(seed, hazards=HAZARDS, eager=seed % 2 == 0).run().counts.keys()
        if not untaken:
            break
    assert not untaken

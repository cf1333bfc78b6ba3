"""Recounts a report's findings with plain pandas, from their sentences alone."""

import re
from functools import cached_property
from types import SimpleNamespace

import pandas as pd

import pm4py_ext as px
from tests.naive.drift import recount_change
from tests.odd_logs import ACTIVITY, CASE, TIME

DURATION = r"[\d.,]+ (?:day|hour|minute|second)s?"
NUMBER = r"-?[\d,]*\.?\d+"
CHANGE_KINDS = {
    " happens$": "occurrence",
    " first step$": "start",
    " repeated$": "repetition",
    " directly followed by ": "succession",
    " comes before ": "order",
    "^the wait from ": "wait",
    "^the time from ": "case duration",
    "” is “": "category",
    "” is over ": "number",
}


def parse_duration(text):
    return pd.Timedelta(text.replace(",", ""))


def assert_share(text, expected):
    assert abs(float(text.strip("<>%")) / 100 - expected) <= (0.01 if text[0] in "<>" else 0.00501)


def assert_duration(text, expected):
    assert abs(parse_duration(text) - expected) <= 0.051 * expected + pd.Timedelta("1s")


class Recount:
    """`left_out` lists the report's omissions: a row for each reason (`Why`) and `case id`."""

    def __init__(self, log, open_ids, left_out, net):
        self.events = log.sort_values([CASE, TIME], kind="stable", ignore_index=True)
        self.events["position"] = self.events.groupby(CASE).cumcount()
        times = self.events.groupby(CASE)[TIME]
        self.cases = pd.DataFrame({"start": times.min(), "end": times.max()})
        self.durations = self.cases["end"] - self.cases["start"]
        self.is_open = pd.Series(self.cases.index.isin(open_ids), self.cases.index)
        self.all_cases = self.is_open | True
        self.left_out, self.net = left_out, net

    def check_finding(self, finding):
        """Assert the finding's figures, and return the name of the check that applied."""
        assert finding.count == len(finding.case_ids) == len(set(finding.case_ids))
        assert f"{finding.count:,} of {finding.total:,} " in finding.text
        for pattern, check in CHECKS.items():
            if match := re.search(pattern, finding.text):
                is_member = self.flag_cases(finding.case_ids)
                expected, population = check(self, finding, is_member, *match.groups())
                if population is not None:
                    expected = expected & population
                    assert finding.total == population.sum(), finding.text
                assert set(finding.case_ids) == set(expected.index[expected]), finding.text
                return check.__name__
        raise AssertionError(f"No recount for: {finding.text}")

    def flag_cases(self, case_ids):
        return pd.Series(self.cases.index.isin(list(case_ids)), self.cases.index)

    def select_events(self, name):
        activities = self.events[ACTIVITY].astype(str)
        is_prefix = name.endswith(" …")
        return self.events[
            activities.str.startswith(name[:-2]) if is_prefix else activities == name
        ]

    def flag_predicate(self, text):
        names = re.findall("“(.*?)”", text)
        if text.startswith("take more than"):
            return self.durations > parse_duration(re.search(DURATION, text)[0])
        case_ids = pd.concat([self.select_events(name)[CASE] for name in names])
        return self.flag_cases(
            case_ids[case_ids.duplicated()] if "repeat" in text[:6] else case_ids
        )

    @cached_property
    def steps(self):
        blocks = self.events.groupby([CASE, TIME])[ACTIVITY].agg(frozenset).reset_index()
        earlier = blocks.groupby(CASE).shift()
        return blocks.assign(source=earlier[ACTIVITY], wait=blocks[TIME] - earlier[TIME]).dropna()

    def select_steps(self, text):
        source, target = (frozenset(re.findall("“(.*?)”", x)) for x in text.rsplit("” and ", 1))
        source |= {re.findall("“([^”]*)$", text.rsplit("” and ", 1)[0])[0]}
        steps = self.steps
        return steps[(steps["source"] == source) & (steps[ACTIVITY] == (target or source))]

    def check_path(self, finding, is_member, path_count):
        paths = self.events.groupby(CASE)[ACTIVITY].agg(tuple)
        counts = paths[~self.is_open].value_counts()
        assert (f"{len(counts):,}", counts.max()) == (path_count, finding.count)
        return paths.map(paths[finding.case_ids[0]].__eq__), ~self.is_open

    def check_wait(self, finding, is_member, share, step, waits):
        steps = self.select_steps(step)
        seconds = steps["wait"].dt.total_seconds()
        assert_share(share, seconds.sum() / self.durations.dt.total_seconds().sum())
        *means, median = re.findall(DURATION, waits)
        assert_duration(median, steps["wait"].median())
        for mean in means:
            assert_duration(mean, pd.Timedelta(seconds=seconds.mean()))
        return self.flag_cases(steps[CASE]), self.all_cases

    def check_slowest(self, finding, is_member, gap, step, loss):
        is_other = ~is_member & ~self.is_open
        assert_duration(gap, self.durations[is_member].mean() - self.durations[is_other].mean())
        waits = self.select_steps(step).groupby(CASE)["wait"].sum()
        waits = waits.reindex(self.cases.index, fill_value=pd.Timedelta(0))
        assert_duration(loss, waits[is_member].mean() - waits[is_other].mean())
        return self.durations > self.durations[is_other].max(), ~self.is_open

    def check_rework(self, finding, is_member, name):
        repeats = self.events[self.events.duplicated([CASE, ACTIVITY])]
        counts = repeats.groupby(ACTIVITY)[CASE].nunique()
        assert counts[name] == counts.max()
        return self.flag_cases(repeats[CASE]), self.all_cases

    def check_outcome(self, finding, is_member, predicate):
        return self.flag_predicate(predicate), self.all_cases

    def check_rule(self, finding, is_member, after, description, predicate, other_share):
        has_outcome = self.flag_predicate(predicate)
        name = re.search(f"“.*”|{DURATION}", predicate)[0]
        reasons = self.left_out["Why"].str.extract("^For (.*): they", expand=False)
        kind = {"have": "", "repe": "Repeats of ", "take": "Durations over "}[predicate[:4]]
        is_judged = ~self.flag_cases(self.left_out.loc[reasons == kind + name, "case id"])
        assert f"Among the {is_judged.sum():,} cases" in finding.method
        anchors = self.events if after is None else self.select_events(after)
        limits = self.events[CASE].map(anchors.groupby(CASE)["position"].min())
        known = self.events[self.events["position"] <= limits]
        in_segment = is_judged
        for condition in re.split(r" and (?=[^,]+? (?:is|has) )", description):
            in_segment = in_segment & self.flag_condition(known, condition)
        assert_share(other_share, has_outcome[is_judged & ~in_segment].mean())
        return has_outcome, in_segment

    def flag_condition(self, known, text):
        """By case: whether the events known at the rule's moment meet one condition."""
        if match := re.fullmatch('["“](.*)["”] has (not happened yet|already happened)', text):
            has_it = self.flag_cases(known.loc[known[ACTIVITY] == match[1], CASE])
            return has_it == match[2].startswith("already")
        subject, values_text = text.split(" is ", 1)
        values = self.read_subject(known, subject).reindex(self.cases.index)
        values_text, is_missing = re.subn(r"( \(or is | or |^)not recorded\)?$", "", values_text)
        return (match_values(values, values_text) & values.notna()) | (values.isna() & is_missing)

    def read_subject(self, known, subject):
        times = known.groupby(CASE)[TIME]
        if subject == "the date":
            return times.max().dt.tz_localize(None).dt.floor("D")
        if subject == "the time since the case started":
            return times.max() - times.min()
        if subject == "the time since the previous step":
            return times.diff().groupby(known[CASE]).last()
        if subject == "the number of steps so far":
            return times.size()
        if match := re.fullmatch('the number of ["“](.*)["”] steps so far', subject):
            return (known[ACTIVITY] == match[1]).groupby(known[CASE]).sum()
        return known.groupby(CASE)[self.find_column(subject)].last()

    def find_column(self, subject):
        names = {re.sub("[_:]", " ", re.sub("^(case|org):", "", x)): x for x in self.events}
        return (names | {"the current step": ACTIVITY})[re.sub("[_:]", " ", subject)]

    def check_change(self, finding, is_member, statement, before_share):
        kind = next(kind for ending, kind in CHANGE_KINDS.items() if re.search(ending, statement))
        subject, value = tuple(re.findall("“(.*?)”", statement)), statement.rpartition(" over ")[2]
        if kind == "category":
            subject, value = (self.find_column(subject[0]),), subject[1]
        elif kind == "number":
            subject, value = (self.find_column(subject[0]),), float(value.replace(",", ""))
        elif kind in ("wait", "case duration"):
            value = parse_duration(value)
        times = re.findall(r"[\d-]{10} [\d:]{8}", finding.method)
        first, last, split = (pd.Timestamp(time, tz=self.events[TIME].dt.tz) for time in times)
        clock = {"started": "case start", "first got": "step", "first moved": "next step"}[
            re.search("if it (started|first got|first moved)", finding.method)[1]
        ]
        change = SimpleNamespace(kind=kind, subject=subject, value=value, clock=clock)
        vars(change).update(first_start=first, last_start=last, split_time=split)
        before, after = recount_change(self.events, change)
        assert_share(before_share, len(before[0]) / len(before[1]))
        return map(self.flag_cases, after)

    def check_site(self, finding, is_member, subject, slower, limit, other_share, faster):
        sites = self.events.groupby(CASE)[self.find_column(subject)].first().astype(str)
        is_judged = self.cases["end"].max() - self.cases["start"] > parse_duration(limit)
        is_long = self.is_open | (self.durations > parse_duration(limit))
        assert_share(other_share, is_long[is_judged & (sites == faster)].mean())
        return is_long, is_judged & (sites == slower)

    def check_open(self, finding, is_member, name):
        counts = self.events.groupby(CASE)[ACTIVITY].last()[self.is_open].value_counts()
        assert counts[name] == counts.max()
        return self.is_open, self.all_cases

    def check_late(self, finding, is_member, limit):
        return is_member | (self.durations > parse_duration(limit)), self.is_open

    def check_deviation(self, finding, is_member, verb, name):
        """A running case is aligned as a prefix, so only the finished ones are recounted."""
        moves = self.deviating_moves
        log_moves, model_moves = (
            self.flag_cases(moves.loc[moves[side] == name, CASE]) for side in ("log", "model")
        )
        is_in_log, is_in_model = verb != "skip", verb != "have an extra"
        assert (log_moves | (not is_in_log))[is_member & ~self.is_open].all()
        assert (model_moves | (not is_in_model))[is_member & ~self.is_open].all()
        is_certain = (
            (log_moves == is_in_log) & (model_moves == is_in_model) & (verb != "have a misplaced")
        )
        return is_member | (is_certain & ~self.is_open), self.all_cases

    def check_departure(self, finding, is_member):
        is_deviating = self.flag_cases(self.deviating_moves[CASE])
        return is_deviating.where(~self.is_open, is_member), self.all_cases

    @cached_property
    def deviating_moves(self):
        results = px.conformance_diagnostics_alignments(self.events, *self.net)
        moves = [(result["case_id"], *move) for result in results for move in result["alignment"]]
        moves = pd.DataFrame(moves, columns=[CASE, "log", "model"]).dropna()
        return moves[moves["log"] != moves["model"]]

    def check_backtest_outcome(self, finding, is_member, name):
        return is_member & self.flag_predicate(f"have “{name}”"), None

    def check_backtest_duration(self, finding, is_member, limit):
        return is_member & (self.is_open | (self.durations > parse_duration(limit))), None

    def check_finished_subset(self, finding, is_member):
        return is_member & ~self.is_open, None

    def check_prediction_score(self, finding, is_member):
        """This rests on a prediction that the log does not hold, so only the ids are checked."""
        return is_member, None


def match_values(values, text):
    if not text or text == "recorded":
        return values.notna() & bool(text)
    if values.dtype.kind == "M":
        dates = list(map(pd.Timestamp, re.findall(r"\d+ \w{3} \d{4}", text)))
        return ((values >= dates[0]) | ("earlier" in text)) & (
            (values <= dates[-1]) | ("later" in text)
        )
    if bounds := re.findall(f"(above|at most|at least) ({DURATION}|{NUMBER})", text):
        values = values if values.dtype.kind == "m" else pd.to_numeric(values)
        matches = values.notna()
        for word, bound in bounds:
            is_time = values.dtype.kind == "m"
            limit = parse_duration(bound) if is_time else float(bound.replace(",", ""))
            matches &= {"above": values.gt, "at most": values.le, "at least": values.ge}[word](
                limit
            )
        return matches
    text, is_negated = re.subn("^(not|other than) ", "", text)
    labels = values.astype(str).str.removesuffix(".0")
    return labels.isin(re.split(", | or ", text)) != bool(is_negated)


CHECKS = {
    r"most common of ([\d,]+) different paths": Recount.check_path,
    r"^(\S+) of all case time passes between (.*?(?:”|next)), (.*), in ": Recount.check_wait,
    rf"take ({DURATION}) longer .* between (.*): ({DURATION}) each": Recount.check_slowest,
    r"repeat a step, most often “(.*)”": Recount.check_rework,
    r"^(?:At “(.*?)”, w|W)here (.*), \S+ of \S+ cases \S+ (.*), against (\S+)": Recount.check_rule,
    r"^From [^,]+, (.*?) in [\d,]+ of .*, against (\S+) before": Recount.check_change,
    r"^By (.*), “(.*)” is slower: .* than (.*), against (\S+) for “(.*)”": Recount.check_site,
    r"are open, most often after “(.*)”": Recount.check_open,
    rf"are predicted to take more than ({DURATION})": Recount.check_late,
    r"(skip|have an extra|have a misplaced) “(.*)”, compared": Recount.check_deviation,
    r" depart from the ": Recount.check_departure,
    r"have since had “(.*)”, where": Recount.check_backtest_outcome,
    rf"took more than ({DURATION}), where": Recount.check_backtest_duration,
    r"ended by the date|candidate cases": Recount.check_finished_subset,
    r"next step was right": Recount.check_prediction_score,
    r"^\S+ of \S+ cases \S+ ((?:have “|repeat “|take more).*)": Recount.check_outcome,
}

"""A domain with known effects, whose names would each be markup or a formula if they were let."""

import json
from html.parser import HTMLParser

import numpy as np
from scipy.special import expit

from tests.support import node

OUTCOME = "回复 $a^^b$"
WARM, COLD = "<img src=x onerror=ran(1)>", "冷淡 $x^^$"
WHO = [
    "ines@example.org",
    "王小明",
    "</text><script>ran(1)</script>",
    "Will O'Neil",
    "Zoltan" * 20,
    "4915112345678",
]
STRANGER = "Quentin Tarrant"
GRAPH = {
    "contact": {"type": "group"},
    "unseen": {"type": "hidden"},
    "tone": node("categorical", "contact", knob=True),
    "words": node("count", knob=True, range=[0, 6]),
    "noise": node("binary", knob=True),
    "mood": node("binary", "unseen", knob=True),
    "absent": node("binary", knob=True, optional=True),
    OUTCOME: node("binary", "contact", "tone", "words", "noise", "mood", "unseen", "absent"),
}
WARMTH = np.linspace(-1.2, 1.2, len(WHO))


def chance(who, warm, words, unseen):
    return expit(WARMTH[who] + 1.2 * warm + 0.3 * (words - 5) + unseen - 1)


def draw(rng, count):
    who = rng.choice(len(WHO), count, p=[0.01, 0.2, 0.2, 0.2, 0.2, 0.19])
    return (
        who,
        rng.random(count) < expit(1.5 * WARMTH[who]),
        rng.poisson(5, count),
        rng.integers(2, size=count),
    )


def true_effect_of_warmth():
    who, _, words, unseen = draw(np.random.default_rng(0), 10**5)
    return (chance(who, 1, words, unseen) - chance(who, 0, words, unseen)).mean()


def log(bench, rng, count):
    with bench.workspace.log.path.open("a") as file:
        for who, warm, words, unseen in zip(*draw(rng, count), strict=True):
            context = {"contact": WHO[who], "tone": WARM if warm else COLD, "words": int(words)}
            context |= {"noise": bool(rng.integers(2)), "mood": bool(rng.random() < 0.2 + 0.6 * unseen)}
            after = {OUTCOME: bool(rng.random() < chance(who, warm, words, unseen))}
            time = str(np.datetime64("2025-01-01T00:00:00") + rng.integers(10**7)) + "Z"
            event = {"action": "write", "domain": "g", "time": time, "context": context, "post_state": after}
            print(json.dumps(event), file=file)


class Page(HTMLParser):
    """The text of each section, the text in figures, and every tag and attribute."""

    def __init__(self, path):
        super().__init__()
        self.sections, self.drawn, self.tags, self.attributes = {"": ""}, [], [], []
        self._section = ""
        self.feed(path.read_text(encoding="utf-8"))
        self.sections = {name: " ".join(text.split()) for name, text in self.sections.items()}
        self.everything = " ".join([*self.sections.values(), *(value or "" for _, value in self.attributes)])

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs
        if tag == "section":
            self._section = dict(attrs).get("id", "cards")
            self.sections[self._section] = ""

    def handle_data(self, data):
        if self.lasttag != "style" or self.cdata_elem is None:
            self.sections[self._section] += data
        if self.lasttag == "text":
            self.drawn.append(data)

"""A scripted model for every role in /research, and pages for it to find."""

import asyncio
import json
import re

from tests.servers.model import Calls

QUESTION = "How do the harbours compare?"
ROLES = {
    "You lead the research": "lead",
    "Split the question": "plan",
    "You research one question": "researcher",
    "Write a research report": "writer",
    "You are a fact checker": "judge",
}
_FACT = re.compile(r"^\[(\d+)\] .*\n(Harbour .*? berths\.)", re.M)


def make_pages(coasts, harbours=1):
    """Each coast has a word of its own, so that a search for it finds its harbours and no other."""
    return [
        {"title": f"Harbour {n}", "text": f"Harbour {n} of coast{n // harbours} has {1000 + n} berths."}
        for n in range(coasts * harbours)
    ]


def role_of(body):
    instructions, last = body["messages"][0]["content"], body["messages"][-1]["content"]
    role = next((role for opening, role in ROLES.items() if instructions.startswith(opening)), "other")
    return "reviser" if role == "writer" and "did not confirm" in last else role


def results_of(body):
    return [message["content"] for message in body["messages"] if message["role"] == "tool"]


class ResearchModel:
    """Set one of its roles to another function of the request to change that role alone."""

    def __init__(self, questions=("coast0", "coast1"), delay=0):
        self.questions, self.delay = questions, delay

    async def __call__(self, body):
        await asyncio.sleep(self.delay)
        return getattr(self, role_of(body))(body)

    def lead(self, body):
        if results_of(body):
            return "Done."
        return Calls(*(("investigate", {"question": f"Berths at {question}?"}) for question in self.questions))

    def researcher(self, body):
        if not (results := results_of(body)):
            coasts = re.findall(r"coast\d+", body["messages"][-1]["content"])
            return Calls(*(("search", {"query": coast}) for coast in coasts))
        return "\n".join(f"- {fact} [{number}]" for number, fact in _FACT.findall("\n".join(results))) or "Nothing."

    def writer(self, body):
        """It cites in the reverse of the ledger's order, so that every source has to be renumbered."""
        facts = [f"{fact} [{number}]" for number, fact in _FACT.findall(body["messages"][1]["content"])][::-1]
        return "\n\n".join(["# The harbours", facts[0] if facts else "I found nothing.", "## Details", *facts[1:]])

    reviser = writer

    def judge(self, body):
        sources, _, claims = body["messages"][-1]["content"].partition("</sources>")
        rulings = []
        for number, claim in re.findall(r"^(\d+)\. (.*)", claims, re.M):
            subject = re.search(r"Harbour \d+ ", claim)
            quote = subject and re.search(rf"{subject[0]}of .*? berths\.", sources)
            verdict = "none" if not subject else "supported" if quote and quote[0][:-1] in claim else "contradicted"
            rulings.append({"id": int(number), "verdict": verdict, "quotes": [quote[0]] if quote else []})
        return json.dumps({"claims": rulings})

    def other(self, body):
        return "Something else."

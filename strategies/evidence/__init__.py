"""Sources and what they say: the ledger, citations, look-ups and the rules that check an answer."""

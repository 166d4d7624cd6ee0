"""The Jets and the Sharks."""

import pandas as pd

_GANGS = {
    "Jets": """
        Art in40s JH Single Pusher; Al in30s JH Married Burglar; Sam in20s College Single Bookie;
        Clyde in40s JH Single Bookie; Mike in30s JH Single Bookie; Jim in20s JH Divorced Burglar;
        Greg in20s HS Married Pusher; John in20s JH Married Burglar; Doug in30s HS Single Bookie;
        Lance in20s JH Married Burglar; George in20s JH Divorced Burglar; Pete in20s HS Single Bookie;
        Fred in20s HS Single Pusher; Gene in20s College Single Pusher; Ralph in30s JH Single Pusher;
    """,
    "Sharks": """
        Phil in30s College Married Pusher; Ike in30s JH Single Bookie; Nick in30s HS Single Pusher;
        Don in30s College Married Burglar; Ned in30s College Married Bookie; Karl in40s HS Married Bookie;
        Ken in20s HS Single Burglar; Earl in40s HS Married Burglar; Rick in30s HS Divorced Burglar;
        Ol in30s College Married Pusher; Neal in30s HS Single Bookie; Dave in30s HS Divorced Pusher;
    """,
}


def jets_and_sharks() -> pd.DataFrame:
    """The 27 gang members of McClelland (1981), Retrieving general and specific information from stored knowledge
    of specifics, as listed in McClelland & Rumelhart's Explorations in Parallel Distributed Processing.
    """
    members = [(gang, member.split()) for gang, listed in _GANGS.items() for member in listed.split(";")[:-1]]
    rows = [(name, gang, *properties) for gang, (name, *properties) in members]
    return pd.DataFrame(rows, columns=["name", "gang", "age", "education", "marital status", "occupation"])

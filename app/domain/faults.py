"""Why a reply or a run was lost, and what the operator can do about it.

These are our own words, stored with replies and runs and fit to publish. A stored one may go on
with a status, as in "rate limited (HTTP 429)".
"""

NO_CREDIT = "the account is out of credit or over its quota"
DAILY_QUOTA = "the daily quota is used up"
RESTRICTED = "the account is suspended or restricted"
BAD_KEY = "the key was not accepted"
NO_ACCESS = "the key has no access to this model, or not from here"
NO_MODEL = "the model or address was not found"
BAD_SETTING = "a setting is not accepted by this model"
REDIRECTED = "the address redirects, so base_url needs correcting"
REJECTED = "the request was rejected for no known reason"
UNREACHABLE = "the server could not be reached"
THROTTLED = "rate limited"
PROVIDER_FAILED = "the provider failed"
TIMED_OUT = "no whole response within"
TOKEN_CAP = "the token cap came before any text"
RUN_CAP = "the spending cap for one run was reached"
MONTH_CAP = "the spending cap for the month was reached"
SITE_CAP = "the site's spending cap for the month was reached"
RUN_CAP_TOO_LOW = "the spending cap for one run is unlikely to pay for it"
MONTH_CAP_TOO_LOW = "the spending cap for the month is unlikely to pay for it"
SITE_CAP_TOO_LOW = "the site's spending cap for the month is unlikely to pay for it"
TOO_OLD = "it was not finished within 24 hours"
NOT_SET_UP = "the model could not be asked"

#: A provider that says one of these once would say it to every request.
OF_THE_ACCOUNT = (NO_CREDIT, DAILY_QUOTA, RESTRICTED)
#: The operator's own limits, which are no sign that anything is broken.
OF_A_CAP = (RUN_CAP, MONTH_CAP, SITE_CAP, RUN_CAP_TOO_LOW, MONTH_CAP_TOO_LOW, SITE_CAP_TOO_LOW)

_REMEDIES = {
    NO_CREDIT: "Add credit, or raise the spending limit, at the provider.",
    DAILY_QUOTA: "Have the provider raise the quota, or lower samples.",
    RESTRICTED: "Ask the provider to restore the account.",
    BAD_KEY: "Put a valid key in the variable that api_key_env names, and restart.",
    NO_ACCESS: "Give the key access to this model at the provider.",
    NO_MODEL: "Check model and base_url. The provider may have retired the model.",
    BAD_SETTING: "Check temperature, max_tokens and extra_body against what the model accepts.",
    REDIRECTED: "Set base_url to the address that it leads to.",
    UNREACHABLE: "Check base_url, the network, and that the server is running.",
    THROTTLED: "Lower concurrency or set requests_per_minute.",
    PROVIDER_FAILED: "See whether the provider had an outage. If it recurs, raise max_attempts.",
    TIMED_OUT: "Raise timeout.",
    TOKEN_CAP: "Raise max_tokens. That starts a new series.",
    **dict.fromkeys(
        (RUN_CAP, RUN_CAP_TOO_LOW),
        "Raise run_cap or lower samples. observatory estimate gives the cost.",
    ),
    **dict.fromkeys(
        (MONTH_CAP, MONTH_CAP_TOO_LOW),
        "Raise the model's month_cap, lower samples, or wait for next month.",
    ),
    **dict.fromkeys(
        (SITE_CAP, SITE_CAP_TOO_LOW),
        "Raise month_cap under [site], lower samples, or wait for next month.",
    ),
    TOO_OLD: "Keep a worker running, and raise concurrency or lower samples.",
    NOT_SET_UP: "Run observatory probe, which names the cause, such as a key that is not set.",
}
_OTHERWISE = "Run observatory models try with the model's id, to see what the server says."


def remedy_for(fault: str) -> str:
    return next((text for start, text in _REMEDIES.items() if fault.startswith(start)), _OTHERWISE)

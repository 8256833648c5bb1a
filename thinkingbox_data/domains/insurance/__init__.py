"""A motor insurer's service desk: policies, their vehicles and drivers, billing and claims."""

from thinkingbox_data.domains import helpdesk
from thinkingbox_data.domains.insurance import billing, claims, customers, drivers, policies, tables, vehicles
from thinkingbox_data.sandbox import Domain, policy_search_tool

DOMAIN = Domain(
    "insurance",
    [
        *helpdesk.INSURANCE,
        *(tables, customers, policies, vehicles, drivers, billing, claims),
        policy_search_tool("knowledge_base_search_policy"),
    ],
)

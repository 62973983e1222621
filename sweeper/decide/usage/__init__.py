"""Whether anything uses an object. The guard `InUse`, rules with `unused`, `scan` and `explain` all ask here.

Evidence of use has two strengths:

- A **reference** is a field that names this object as this kind, such as a Pod's `secretName`. It holds an expired
  object, and it stops `unused` from matching. Ask `usage_of`.
- A **hint** is anything else that suggests use, such as the object's name in a command line. It only stops `unused`,
  because a TTL is the owner's explicit instruction. Ask `evidence.hints_for`, or `evidence.why_in_use` for either
  strength. The guards need no hints, so this file does not import them.

The files, from the bottom up:

- `built_in`, `declared`, `inference` and `mentions` read one object, and say what it names. A reference that
  they find is a `use.Use`. The last two get the parts of the object from `fields`.
- `loose_names` keeps the values that no key explains, and `descriptions` reads from a CRD which of them are names.
- `summarising` combines what one object names into a `summary`, which is all that stays in memory of a listed object.
- `referrer_kinds` says which kinds to list for a target, and `references` finds the target in those lists.
- `hints` finds the hints, with `origins` and `rbac`. For a Namespace, `contents` finds them.
- `evidence` weighs references and hints together.

`well_known` has the lists of report kinds and of loaders' labels.
"""

from sweeper.decide.usage.origins import has_live_owner, is_made_again, made_by_kubernetes
from sweeper.decide.usage.references import Doubt, Referrer, first_blocking, none_is_used, usage_from_outside, usage_of
from sweeper.decide.usage.referrer_kinds import referable_kinds
from sweeper.decide.usage.summary import has_finished, required_by

__all__ = [
    "Doubt",
    "Referrer",
    "first_blocking",
    "has_finished",
    "has_live_owner",
    "is_made_again",
    "made_by_kubernetes",
    "none_is_used",
    "referable_kinds",
    "required_by",
    "usage_from_outside",
    "usage_of",
]

"""`holds`: one's own guards."""

from sweeper.config.expression import NamespacedExpression
from sweeper.config.section import Text, unlisted_default
from sweeper.config.selection import Selection


class Hold(Selection, frozen=True, eq=False, kw_only=True):
    """Holds a deletion that has not begun: a freeze, a window or an exemption."""

    when: NamespacedExpression = unlisted_default(NamespacedExpression(None))
    message: Text | None = None

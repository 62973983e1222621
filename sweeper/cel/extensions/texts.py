"""`find` and `findAll`, and `indexOf` where Kubernetes has an answer and VTEX has an error."""

from sweeper.cel import strings
from sweeper.cel.limits import Frame
from sweeper.cel.overloads import Implementation, Overload
from sweeper.cel.patterns import find_all
from sweeper.cel.typesystem import INT, STRING, list_of


def _find(frame: Frame, text: str, pattern: str) -> str:
    return "".join(find_all(frame, text, pattern, most=1))


def _also_at_the_end(search: Implementation) -> Implementation:
    """A search that starts at the text's end, as any in an empty text does, finds nothing."""

    def run(frame: Frame, text: str, part: str, *start: int) -> int:
        is_at_the_end = (start or (0,)) == (len(text),)
        return -1 if part and is_at_the_end else search(frame, text, part, *start)

    return run


OVERLOADS = [
    Overload(".find", (STRING, STRING), STRING, _find, steps=80),
    Overload(".findAll", (STRING, STRING), list_of(STRING), find_all, steps=80),
    Overload(".findAll", (STRING, STRING, INT), list_of(STRING), find_all, steps=80),
    *(
        Overload(name, params, INT, _also_at_the_end(search), steps=30)
        for name, search in ((".indexOf", strings.index_of), (".lastIndexOf", strings.last_index_of))
        for params in ((STRING, STRING), (STRING, STRING, INT))
    ),
]

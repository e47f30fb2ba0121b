"""Which of two classes is the one to find."""

from collections.abc import Sequence

from torch import Tensor

from zoo.errors import unknown

_YES = {"1", "1.0", "+1", "true", "t", "yes", "y"}
_NO = {"0", "0.0", "-1", "-1.0", "false", "f", "no", "n"}


def named_class(given: str | int | bool, classes: Sequence[str]) -> str:
    """In any case. YAML turns `yes` into `true`, so any word for either finds the other."""
    if (text := str(given)) in classes:
        return text
    alike = next((words for words in (_YES, _NO) if text.lower() in words), {text.lower()})
    if len(found := [name for name in classes if name.lower() in alike]) != 1:
        raise unknown("class to be --model.positive called", text, classes)
    return found[0]


def usual_positive(classes: Sequence[str], labels: Tensor) -> str:
    """The yes of a yes and a no, and otherwise the rarer in training, or the later of equals."""
    for yes, no in (classes, classes[::-1]):
        if yes.lower() in _YES and no.lower() in _NO:
            return yes
    first, second = labels.bincount(minlength=2)
    return classes[0] if first < second else classes[1]

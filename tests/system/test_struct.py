import pytest

from driftctl.config.settings import Settings
from driftctl.system.struct import Struct, field


class Basket(Struct):
    owner: str
    size: int = 3
    items: list[str] = field(default_factory=list)


def test_each_instance_has_every_field_and_a_list_of_its_own():
    first, second = Basket("a"), Basket("b", size=4)
    first.items.append("pear")

    assert vars(first.replace(size=5)) == {"owner": "a", "size": 5, "items": ["pear"]}
    assert vars(second) == {"owner": "b", "size": 4, "items": []}


def test_an_unknown_field_is_refused():
    with pytest.raises(TypeError, match="Basket has no field weight"):
        Basket("a", weight=1)


def test_settings_cannot_be_changed():
    with pytest.raises(AttributeError, match="frozen"):
        Settings().guard_mode = "record"

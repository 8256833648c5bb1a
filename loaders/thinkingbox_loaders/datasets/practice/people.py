"""Made-up people and places, and how people write a date."""

from dataclasses import dataclass
from datetime import date

# fmt: off
FIRST_NAMES = (
    "Abel", "Adaeze", "Alba", "Anders", "Anika", "Arlo", "Beatrix", "Bodhi", "Calla", "Cyrus", "Dagny", "Dario",
    "Edith", "Elio", "Esme", "Farid", "Fenna", "Gideon", "Gwen", "Hana", "Hugo", "Ida", "Idris", "Ilya", "Jonas",
    "Juno", "Kaveh", "Keiko", "Lars", "Leona", "Linus", "Mabel", "Malik", "Mira", "Nadia", "Niko", "Noor", "Oona",
    "Oscar", "Paloma", "Pavel", "Quinn", "Rhea", "Rowan", "Rune", "Sana", "Silas", "Soren", "Talia", "Theo", "Uma",
    "Vera", "Viggo", "Wren", "Xavi", "Yara", "Yusuf", "Zadie", "Zeno", "Zora",
)
LAST_NAMES = (
    "Abara", "Alder", "Ashby", "Baptiste", "Birch", "Brandt", "Calloway", "Corwin", "Dacosta", "Dunmore", "Eklund",
    "Ellery", "Falk", "Fontaine", "Galloway", "Grewal", "Hartley", "Hoang", "Ibarra", "Ishida", "Jarvis", "Juarez",
    "Kessler", "Kovac", "Lacey", "Larkin", "Maddox", "Mbeki", "Moreau", "Naidoo", "Norling", "Oakes", "Osei", "Pace",
    "Prescott", "Quintero", "Rahimi", "Redfern", "Rook", "Salcedo", "Sato", "Stroud", "Tamura", "Thorne", "Ulrich",
    "Underhill", "Vance", "Voss", "Whitlock", "Winslow", "Yardley", "Yilmaz", "Zamora", "Zielinski",
)
STREETS = (
    "Aspen Close", "Bellfield Road", "Cinder Lane", "Dovecote Way", "Elmhurst Drive", "Ferry Street", "Granary Row",
    "Hollow Court", "Ironworks Road", "Kestrel Avenue", "Lantern Street", "Millrace Lane", "Orchard Terrace",
    "Quarry Road", "Rushlight Way", "Sorrel Street", "Tollgate Avenue", "Wicker Lane",
)
# City, state, and the first three digits of its ZIP codes.
TOWNS = (
    ("Akron", "OH", "443"), ("Bangor", "ME", "044"), ("Bend", "OR", "977"), ("Billings", "MT", "591"),
    ("Dover", "DE", "199"), ("Erie", "PA", "165"), ("Flagstaff", "AZ", "860"), ("Fresno", "CA", "937"),
    ("Ithaca", "NY", "148"), ("Laredo", "TX", "780"), ("Macon", "GA", "312"), ("Ocala", "FL", "344"),
    ("Ogden", "UT", "844"), ("Peoria", "IL", "616"), ("Tacoma", "WA", "984"), ("Topeka", "KS", "666"),
)
MONTHS = (
    "January", "February", "March", "April", "May", "June", "July", "August", "September", "October", "November",
    "December",
)
# fmt: on


@dataclass(frozen=True)
class Person:
    first_name: str
    last_name: str
    email: str

    @property
    def name(self) -> str:
        return f"{self.first_name} {self.last_name}"


@dataclass(frozen=True)
class PostalAddress:
    street: str
    city: str
    state: str
    zip: str

    def __str__(self) -> str:
        return f"{self.street}, {self.city}, {self.state} {self.zip}"


def spoken(day: date) -> str:
    """A date as a person writes it, such as "3 May 2025", whatever the locale. The tools want another format."""
    return f"{day.day} {MONTHS[day.month - 1]} {day.year}"

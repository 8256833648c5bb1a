"""A two-task YAML suite in the library domain."""

SCENARIO = """\
domain: library
now: "2025-10-01T13:00:00Z"
policy: |
  Lend any shelved book.
documents:
  Fines.md: Late books cost a coin a day.
state:
  books:
    - {isbn: "007", title: "no", price: "890.00", pages: 12, rare: true, tags: ["12:30", "1.10"]}
    - {isbn: "2", title: Moss, bought_at: "2024-05-06T07:08:09+02:00"}
"""

TASKS = """\
- id: borrow
  query: |
    May I borrow the book called no?
  user_context: |
    Your card is 2025-01-31.
  expected_calls:
    - tool: lend_book
      arguments: {isbn: "007", member: "2025-01-31"}
- id: "010"
  query: Please throw out the atlas.
  state:
    books:
      - {isbn: "3", title: Atlas}
  expected_calls:
    - tool: discard_book
      arguments: {isbn: "3"}
  rubrics:
    - Does it name the atlas?
"""


def write_suite(folder, scenario=SCENARIO, tasks=TASKS, header="name: town\n"):
    (folder / "desk").mkdir(parents=True, exist_ok=True)
    for name, text in {"suite.yaml": header, "desk/scenario.yaml": scenario, "desk/tasks.yaml": tasks}.items():
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder

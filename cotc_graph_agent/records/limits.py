"""How much a record or a case may hold. Each limit is far above real use; past it the input is refused."""

MEGABYTE = 1_000_000
DOCUMENT_BYTES = 50 * MEGABYTE  # what is held whole, once decompressed: an upload, a JSON document
WORKBOOK_BYTES = 25 * MEGABYTE  # unpacked; a workbook takes many times its size in memory
STREAM_BYTES = 1000 * MEGABYTE  # what is read a line at a time: tables, NDJSON, HL7
LINE_CHARACTERS = 10 * MEGABYTE
LINES = 5_000_000
COLUMNS = 5_000
RESULTS = 250_000  # for one person
TESTS = 5_000  # different names, for one person
NAME_CHARACTERS = 200
CELL_CHARACTERS = 500  # no date, number or name is longer, so the rest of a cell is not looked at
NESTING = 50
JSON_CONTAINERS = 1_500_000  # objects and lists: a few bytes each in the file, a hundred in memory
JSON_VALUES = 5_000_000
CASE_FINDINGS = 20_000  # in each list of a case
CASE_OPTIONS = 2_000  # an unknown one is searched for by name, which is slow
COHORT_LINES = 2_000_000
TABLES = 2_000  # heading rows in one file

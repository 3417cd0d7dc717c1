"""The `symde` command.

`main` reads the `arguments` and turns failures into exit statuses. `command` takes the problem
from `inputs` and their `texts`, evaluates `tables` at `points`, and gives its `outputs` and a
`report`, which spells what a message mentions as the command's options.
"""

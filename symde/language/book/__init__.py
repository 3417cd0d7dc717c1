"""Text as it stands in a book, rewritten as the syntax trees of the plain language.

`readings` lists the ways to read a text, the plain one first. For the others, `displays`,
`sentences` and `bare` rewrite the text, leaving `marks` in it, and `letters` parts names such as
xy. Then `forms`, `bars`, `families` and `qualifiers` rewrite the trees, knowing the `vocabulary`.
"""

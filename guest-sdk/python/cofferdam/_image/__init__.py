"""Prepares the interpreter while a component is built.

componentize-py runs Python once, with the project's folders mounted, and keeps its memory as the component's. No file
is there afterwards, so all that may be needed later must be imported or packed now.
"""

"""Cuts a large workbook into small ones, since the library can only read a sheet whole.

Nothing here interprets a cell. It runs in the unpacker, and so keeps to the standard library.
"""

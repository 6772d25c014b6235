"""The processes in which large requests are worked.

Python's own pools fail every request when one process dies, cannot end an idle one, and leave
files behind when they are killed.
"""

"""The steps that carry out a task. Each writes through the gate, and adds what it did to the outcomes.

A step returns when it is done. Otherwise it raises `WriteFailed`, a `Finding`, or one of the `endings`.
"""

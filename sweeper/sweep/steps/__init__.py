"""The steps that carry out a task. Each one writes through the gate, and adds what it did to the outcomes.

A step returns when it is done. Otherwise it raises one of the exceptions that `writes.endings` describes.
"""

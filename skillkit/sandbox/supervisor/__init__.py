"""The container's first process, which starts the commands.

`bundle` sends the other modules into the container, where whatever Python is there runs them. So
they must work on 3.8, and import only the standard library and, by their full names, the modules
sent before them. Each import adds to every sandbox's start-up.
"""

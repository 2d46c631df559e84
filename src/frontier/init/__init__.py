"""`frontier init`: finding out how a project is built and tested."""

"""What the command line, the chat and the IDE share: how things look and are asked."""

"""The four-pane IDE: files, an editor, a shell and the chat."""

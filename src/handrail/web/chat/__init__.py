"""The Chat page: conversations that the server holds and any number of tabs show."""

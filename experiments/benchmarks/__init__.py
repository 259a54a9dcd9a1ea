"""Each benchmark times tsrep and its baseline in one process, and checks that they agree."""

"""Reading the reports in which a check says what each test did, and comparing two of them."""

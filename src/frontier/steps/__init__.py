"""Work, vet, merge, test, judge, review and land. Each step takes a request and returns an event."""

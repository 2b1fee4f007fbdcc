package watch

// GraphOf is for the tests that import the root package, which imports this one.
var GraphOf = graphOf

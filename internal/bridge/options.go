package bridge

// AdoptedBy returns the managers that the WithAdopt options in a []reconcile.Option name.
var AdoptedBy func(opts any) []string

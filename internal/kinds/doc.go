// Package kinds holds all that the library knows of particular kinds, as tables.
//
// # Where a kind's rule goes
//
// Most faults with one kind are mended by a row in one of these tables. A table that goes by Go type holds wherever
// that type stands.
//
//   - A replace or an adoption removes what the cluster set: keeps, in keep.go.
//   - A valid change gets 422 because of a mutually exclusive field: rules, in exclusive.go, by Go type.
//   - A default costs a dry run after each restart: atomicDefaults and replaceDefaults, in defaults.go, by Go type.
//   - An update keeps a field that a create would set anew: updates, in updates.go.
//   - A recreate or a prune would lose data: holdsData, in data.go.
//   - A set prunes what a member still names: namedKinds, in usage.go, by the end of a field's name.
//   - A set applies a member in the wrong order: stages, in stage.go. Readiness has its tables in package ready.
//
// Two rules are code. The pull secret that OpenShift injects is [InjectedItems]. And the Secret has branches in
// packages engine, converge and intent, which fold its stringData into data and mask its values.
package kinds

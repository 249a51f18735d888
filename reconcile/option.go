package reconcile

// Option configures one call.
type Option func(*callOptions)

type callOptions struct {
	namespace string
	// owner and parent are pointers so that a nil object that was passed is an error.
	owner, parent *Object
	directives    map[string]string
	ownDirectives bool
	ignore, adopt []string
}

// WithNamespace gives a namespace to a namespaced object that names none.
func WithNamespace(ns string) Option {
	return func(o *callOptions) { o.namespace = ns }
}

// WithOwner makes owner, as read from the cluster, the object's controller. Apply refuses an object
// that another owner controls, and Delete one that this owner does not.
func WithOwner(owner Object) Option {
	return func(o *callOptions) { o.owner = &owner }
}

// WithParent lends the parent's replace and replace-when (as a pair), disable-updates,
// disable-reconciliation, deletion-strategy and reconcile-interval to an object that lacks them.
// Expressions see it as parent.
func WithParent(parent Object) Option {
	return func(o *callOptions) { o.parent = &parent }
}

// WithDirectives gives the directives by their unprefixed keys. The object's own are then removed
// unread, even if d is nil. Use it wherever an object carries annotations copied from a user's, who
// could otherwise steer the controller. If it is given twice, the last one counts.
func WithDirectives(d map[string]string) Option {
	return func(o *callOptions) { o.directives, o.ownDirectives = d, true }
}

// WithIgnore adds to the ignore-fields directive: the manifest's value starts the object, and the
// field is then left alone. merge.ParsePath describes the paths.
func WithIgnore(paths ...string) Option {
	return func(o *callOptions) { o.ignore = append(o.ignore, paths...) }
}

// WithAdopt makes the fields of these managers ours for good, so that those which the manifest
// lacks are pruned. Replicas and the cluster's own fields stay.
func WithAdopt(managers ...string) Option {
	return func(o *callOptions) { o.adopt = append(o.adopt, managers...) }
}

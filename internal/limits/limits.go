// Package limits states how large an input may be. Each limit lies well above what real
// manifests need. An input that exceeds one is refused, in bounded time and memory.
package limits

// Directives and paths.
const (
	// DirectiveBytes bounds one directive's value. The API server allows as much for all of an
	// object's annotations together.
	DirectiveBytes = 256 << 10
	// Overrides bounds the entries of the overrides directive.
	Overrides = 256
	// OverrideBytes bounds what an object's overrides write in all, as JSON. A value counts once
	// for each place that it is written to. The API server takes no larger request.
	OverrideBytes = 3 << 20
	// Paths bounds the entries of a list of paths.
	Paths = 1024
	// PathBytes bounds the text of one path.
	PathBytes = 2048
	// PathSteps bounds the fields, indexes and matches of one path.
	PathSteps = 64
)

// CEL expressions.
const (
	// ExpressionBytes bounds the text of one expression.
	ExpressionBytes = 16 << 10
	// ExpressionNesting bounds how deep an expression nests.
	ExpressionNesting = 100
	// ComputedKeyMaps bounds the map literals of one expression whose keys are not constants.
	// Each can double the work of checking its types.
	ComputedKeyMaps = 8
	// ExpressionCost bounds one evaluation. A unit is one operation, one item that a function
	// visits or makes, or 16 bytes of text. It allows 1,000 for each of 5,000 env entries.
	ExpressionCost = 5_000_000
)

// ParseCacheBytes bounds the source text whose parsed form one cache keeps. Expressions, lists of
// paths and lists of overrides each have a cache.
const ParseCacheBytes = 1 << 20

// Sets.
const (
	// InventoryBytes bounds a stored inventory. A ConfigMap holds 1 MiB of data.
	InventoryBytes = 1<<20 - 1<<10
	// InventoryUnpackedBytes bounds what it unpacks to.
	InventoryUnpackedBytes = 16 << 20
)

package cluster

import (
	"context"

	"k8s.io/client-go/rest"
)

type warningsKey struct{}

// withWarnings returns a context whose request leaves the server's warnings in the slice.
func withWarnings(ctx context.Context) (context.Context, *[]string) {
	warnings := new([]string)
	return context.WithValue(ctx, warningsKey{}, warnings), warnings
}

// collectingWarnings returns a copy of cfg that hands warnings to the call instead of to a log,
// where they would stand before any Secret value is taken out.
func collectingWarnings(cfg *rest.Config) *rest.Config {
	cfg = rest.CopyConfig(cfg)
	cfg.WarningHandler, cfg.WarningHandlerWithContext = nil, warningCollector{}
	return cfg
}

type warningCollector struct{}

func (warningCollector) HandleWarningHeaderWithContext(ctx context.Context, code int, _, text string) {
	const apiWarning = 299
	if warnings, ok := ctx.Value(warningsKey{}).(*[]string); ok && code == apiWarning && text != "" {
		*warnings = append(*warnings, text)
	}
}

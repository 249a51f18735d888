package cel

import (
	"iter"
	"regexp/syntax"
	"strings"

	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"

	"github.com/kconverge/kconverge/internal/limits"
)

// This file says what each function costs, in the units of limits.ExpressionCost.

const (
	// bytesPerUnit is how much text costs one unit.
	bytesPerUnit = 16
	// comparisonsPerUnit discounts the tight inner loops of searches.
	comparisonsPerUnit = 16
	// sortFactor stands for the logarithm in the cost of a sort.
	sortFactor = 4
	// resultWeight is more than any object that the API server takes can weigh.
	resultWeight = limits.OverrideBytes / 2
	// unaffordable is over the limit. Larger costs are capped at it, so that they cannot overflow.
	unaffordable = limits.ExpressionCost + 1
)

// A costFunc bounds the time and memory of a call from its arguments, whatever their types.
type costFunc func(args []ref.Val) int

// costOf returns nil for a function that does constant work.
func costOf(function string) costFunc {
	switch function {
	case "dyn", "type", "first", "last", "hasValue", "value", "optional.of", "optional.none", "optional.ofNonZeroValue":
		return nil
	case "size":
		return func(args []ref.Val) int { return len(text(args[0])) / bytesPerUnit }
	case operators.Equals, operators.NotEquals:
		return equalsCost
	case operators.Add:
		return addCost
	case operators.In:
		return inCost
	case "indexOf", "lastIndexOf", "sets.contains", "sets.intersects", "sets.equivalent":
		return func(args []ref.Val) int { return pairCost(args[0], args[1]) }
	case "distinct":
		return func(args []ref.Val) int { return pairCost(args[0], args[0]) }
	case "sort", "@sortByAssociatedKeys":
		return func(args []ref.Val) int { return sortFactor * linearCost(args) }
	case "lists.range":
		return rangeCost
	case "matches":
		return matchCost
	case "replace":
		return func(args []ref.Val) int {
			return splitCost(args) + scaled(pieces(args), len(text(args[2])), bytesPerUnit)
		}
	case "split":
		return splitCost
	case "join":
		return func(args []ref.Val) int {
			return linearCost(args) + scaled(length(args[0]), len(text(args[len(args)-1])), bytesPerUnit)
		}
	default:
		return linearCost
	}
}

// linearCost is for a function that visits each part of its arguments once.
func linearCost(args []ref.Val) int {
	cost := 0
	for _, arg := range args {
		cost += weight(arg)
	}
	return cost
}

// equalsCost knows that lists and maps of different lengths are not compared further.
func equalsCost(args []ref.Val) int {
	if length(args[0]) != length(args[1]) {
		return 1
	}
	return weight(args[1])
}

// addCost knows that lists are joined without copying, as a loop does on each turn.
func addCost(args []ref.Val) int {
	if _, isList := args[0].(traits.Lister); isList {
		return length(args[1])
	}
	return linearCost(args)
}

// inCost knows that a map finds a key at once, while a list compares each item.
func inCost(args []ref.Val) int {
	if _, isMap := args[1].(traits.Mapper); isMap {
		return weight(args[0])
	}
	return scaled(weight(args[0]), 1+length(args[1]), 1)
}

// pairCost is for functions that compare each part of a with each part of b.
func pairCost(a, b ref.Val) int {
	x, y := weight(a), weight(b)
	if text(a) != "" {
		// A unit of text is already many bytes, so it gets no further discount.
		return x + y + scaled(x, y, 1)
	}
	return x + y + scaled(x, y, comparisonsPerUnit)
}

func rangeCost(args []ref.Val) int {
	n, _ := args[0].(types.Int)
	return int(min(max(n, 0), unaffordable))
}

// matchCost covers compiling the pattern, and running it: each byte can visit each of its states.
func matchCost(args []ref.Val) int {
	pattern := text(args[1])
	if len(pattern) > limits.ExpressionBytes {
		return unaffordable
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return len(pattern)
	}
	size := regexSize(tree)
	return len(pattern) + size + scaled(len(text(args[0])), size, comparisonsPerUnit)
}

// regexSize estimates the compiled size of a pattern, in which counted repeats are written out.
func regexSize(re *syntax.Regexp) int {
	size := 1 + len(re.Rune)
	if re.Op == syntax.OpCharClass {
		size = 1 + len(re.Rune)/comparisonsPerUnit
	}
	for _, sub := range re.Sub {
		size += regexSize(sub)
	}
	return scaled(size, max(1, re.Min, re.Max), 1)
}

func splitCost(args []ref.Val) int { return linearCost(args) + pieces(args) }

// pieces counts the places at which split or replace cuts its text.
func pieces(args []ref.Val) int { return strings.Count(text(args[0]), text(args[1])) }

// scaled is a*b/divisor without overflow.
func scaled(a, b, divisor int) int { return int(min(int64(a)*int64(b)/int64(divisor), unaffordable)) }

// weight is the cost of visiting each part of a value once.
func weight(v ref.Val) int { return weigh(v, limits.ExpressionCost) }

// weigh counts the parts of a value, and gives up once they are more than limit.
func weigh(v ref.Val, limit int) int {
	total := 1
	switch v := v.(type) {
	case types.String:
		total += len(v) / bytesPerUnit
	case types.Bytes:
		total += len(v) / bytesPerUnit
	case *types.Optional:
		if v.HasValue() {
			total += weigh(v.GetValue(), limit)
		}
	case traits.Iterable:
		m, isMap := v.(traits.Mapper)
		for item := range items(v) {
			total += weigh(item, limit-total)
			if isMap {
				total += weigh(m.Get(item), limit-total)
			}
			if total > limit {
				break
			}
		}
	}
	return total
}

// items yields a list's items or a map's keys.
func items(v traits.Iterable) iter.Seq[ref.Val] {
	return func(yield func(ref.Val) bool) {
		for it := v.Iterator(); it.HasNext() == types.True; {
			if !yield(it.Next()) {
				return
			}
		}
	}
}

// length is the size of a list or map, and 0 for anything else.
func length(v ref.Val) int {
	if _, ok := v.(traits.Iterable); !ok {
		return 0
	}
	n, _ := v.(traits.Sizer).Size().(types.Int)
	return int(n)
}

// text is the content of a string, and "" for anything else.
func text(v ref.Val) string {
	s, _ := v.(types.String)
	return string(s)
}

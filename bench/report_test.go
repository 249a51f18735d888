package bench

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// target bounds the time of kconverge under ssa, as a share of a rival's in the same round.
type target struct {
	phase  *phase
	rival  *contender
	atMost float64
}

var targets = []target{
	{noOp, cachedFlux, 1.0 / 50},
	{noOp, handTuned, 1},
	{afterStatus, cachedFlux, 1.0 / 50},
	{afterStatus, handTuned, 1},
	{change, bareSSA, 1.15},
	{change, jsonSSA, 1.15},
}

type rounds []round

// sample is one figure from each round, in rising order.
type sample []float64

func (rs rounds) sample(figure func(round) float64) (s sample) {
	for _, r := range rs {
		s = append(s, figure(r))
	}
	slices.Sort(s)
	return s
}

func (s sample) median() float64 { return (s[(len(s)-1)/2] + s[len(s)/2]) / 2 }

func (rs rounds) printCosts(out io.Writer) {
	header := []string{"time (requests) per object"}
	for _, p := range phases {
		header = append(header, p.name)
	}
	printHeader(out, header...)
	for _, who := range contenders {
		row := []string{who.name}
		for _, p := range phases {
			ms := rs.sample(func(r round) float64 { return r[cell{who, p}].milliseconds() })
			requests := rs.sample(func(r round) float64 { return r[cell{who, p}].requestsPerObject() })
			row = append(row, fmt.Sprintf("%.3g ms (%.3g)", ms.median(), requests.median()))
		}
		printRow(out, row...)
	}
}

func (rs rounds) printTargets(out io.Writer) {
	printHeader(out, "time of "+underSSA.name, "against", "median", "range of rounds", "target", "met")
	for _, t := range targets {
		s := rs.sample(func(r round) float64 {
			return r[cell{underSSA, t.phase}].milliseconds() / r[cell{t.rival, t.phase}].milliseconds()
		})
		met := "no"
		if s.median() <= t.atMost {
			met = "yes"
		}
		printRow(out, t.phase.name, t.rival.name, ratio(s.median()), ratio(s[0])+" to "+ratio(s[len(s)-1]), "at most "+ratio(t.atMost), met)
	}
}

func ratio(r float64) string {
	if r < 0.1 {
		return fmt.Sprintf("1/%.0f", 1/r)
	}
	return fmt.Sprintf("%.2f", r)
}

func printHeader(out io.Writer, cells ...string) {
	fmt.Fprintln(out)
	printRow(out, cells...)
	printRow(out, slices.Repeat([]string{"---"}, len(cells))...)
}

func printRow(out io.Writer, cells ...string) {
	fmt.Fprintf(out, "| %s |\n", strings.Join(cells, " | "))
}

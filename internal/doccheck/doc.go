// Package doccheck tests the Markdown files in the repository's root and in docs.
//
// Each go block must be an excerpt of a Go file that the tests compile. Indentation may differ, and a
// line "// ..." stands for any number of lines. Each yaml block must parse. Each relative link must
// lead to a file, and to a heading if it names one.
package doccheck

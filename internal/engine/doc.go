// Package engine works out, with no I/O, what an object should become and which request gets it there.
//
// Every strategy goes the same way, in [Compute]:
//
//  1. Reduce the desired and the live object to their content (content.go).
//  2. Read who owns which live field (owners_read.go).
//  3. Pin the fields that keep their live value, such as ignored ones (ignore.go, cluster_fields.go).
//  4. Merge what we applied before, the desired object and the live one into the target (threeway.go).
//  5. Compare the target with the live object, which gives the verdict (diff.go, verdict.go).
//  6. Only now, let the strategy choose the form of the request (request.go). A server-side apply
//     is sent only if our model of it gives the target (apply_model.go).
//
// Four sets of paths say what becomes of a live field that the desired object lacks:
//
//   - before has our record, our apply entry, and what is being adopted. Such a field goes.
//   - others has other managers' entries and records. Such a field stays even if it is in before, unless
//     this is a replace.
//   - kept has the cluster's own fields. Such a field stays, also in a replace.
//   - pinned has ignored and yielded paths, and replicas. Such a field stays, and keeps its value even
//     where the desired object has another.
//
// An apply is always forced. Conflicts come from the diff and from managedFields, so they are the same
// under every strategy.
//
// The merge is our own, because structured-merge-diff's refuses a live object with unknown fields and
// cannot pin. Property tests hold it against that library's Updater and against a real server.
//
// An object that is just as we applied it needs none of that (as_applied.go).
//
// "We" are the field manager of the [Input]. A field is "dropped" if we applied it before and the
// desired object lacks it now. In a walk over two objects, want is the desired value and have is the
// live one, and wants and haves are their children.
package engine

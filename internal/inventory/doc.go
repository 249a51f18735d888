// Package inventory has the two formats in which a set is stored: the inventory, which lists the
// members in a ConfigMap, and the marker on each member. It does no I/O.
//
// Every later release must read what this one writes.
//
// # The stored formats of a set
//
// The golden files in testdata hold examples. A hash of some texts is the first hex digits of the SHA-256 of those
// texts, each written as its length in bytes, a colon and itself.
//
// The set's id is the 20-digit hash of the parent's group, kind, namespace and name, the field manager, and the
// set's name. Without a parent, the namespace is the set's and the other three are empty. The label
// kconverge/manager is the 20-digit hash of the field manager.
//
// The marker is the annotation kconverge/set:
//
//	1/ID/NAME/KIND/GROUP/VERSION/KIND/NAMESPACE/NAME
//
// The first NAME is the 12-digit hash of the member's namespace and name, and the first KIND is the 8-digit hash of
// its group and kind. The last five parts name the parent, and are left out without one. Kubernetes' own ApplySet
// (KEP-3659) is not used, because its label gets copies of a member pruned, and it needs a list for each kind.
//
// The inventory is the ConfigMap kconverge-LABEL-ID. LABEL is the parent's and the set's names, joined by "-" if
// there are both, in lower case, with "-" for each character that is no ASCII letter or digit, and cut to 32
// characters. On the ConfigMap, a finalizer without a slash gets the prefix kconverge/. On the parent, the field
// manager kconverge-set owns the finalizer.
//
//   - Its key "inventory" holds "1:", and then the standard base64 of a zlib stream of JSON. That has the fields of
//     [Header], and "members", a list of [Entry]. Empty fields are left out. An unknown field makes it unreadable,
//     since it might forbid a deletion.
//   - Its key "notes" holds [Notes] as plain JSON, in which unknown fields are ignored.
//   - Other keys are ignored and kept, so a later release can store there what an earlier one need not know.
//
// Former members count towards the limit on its size until they are pruned. A set that would not fit is refused
// before any write. TestInventorySizes prints the sizes of large sets.
package inventory

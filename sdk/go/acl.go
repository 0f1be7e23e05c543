package latchd

import (
	"crypto/sha1"
	"encoding/base64"
	"slices"
	"strings"

	pb "latchd/latchdv1"
)

// Permissions is a set of what an [ACLEntry] allows.
type Permissions uint8

// The permissions, in the order of their letters.
const (
	PermCreate Permissions = 1 << iota // Create children.
	PermDelete                         // Delete children.
	PermRead                           // Read the data and list the children.
	PermWrite                          // Replace the data.
	PermAdmin                          // Replace the ACL.

	PermAll = PermCreate | PermDelete | PermRead | PermWrite | PermAdmin
)

const permissionLetters = "cdrwa"

var wirePermissions = []pb.Permission{
	pb.Permission_CREATE, pb.Permission_DELETE, pb.Permission_READ, pb.Permission_WRITE, pb.Permission_ADMIN,
}

// pick returns those of all, which is in the order of the letters, that are in the set.
func (p Permissions) pick[T any](all []T) (picked []T) {
	for bit, permission := range all {
		if p&(1<<bit) != 0 {
			picked = append(picked, permission)
		}
	}
	return picked
}

// String returns the permissions as letters of "cdrwa".
func (p Permissions) String() string { return string(p.pick([]byte(permissionLetters))) }

// ACLEntry gives permissions to someone. The schemes are world, auth, digest, ip and x509.
type ACLEntry struct {
	Scheme      string
	ID          string
	Permissions Permissions
}

// DigestEntry returns an entry for whoever logs in with this user and password.
func DigestEntry(user, password string, permissions Permissions) ACLEntry {
	hash := sha1.Sum([]byte(user + ":" + password))
	return ACLEntry{"digest", user + ":" + base64.StdEncoding.EncodeToString(hash[:]), permissions}
}

// ACL says who may do what with one node. Children do not inherit it.
type ACL []ACLEntry

// OpenACL lets anyone do anything.
func OpenACL() ACL { return ACL{{"world", "anyone", PermAll}} }

// ReadOnlyACL lets anyone read, and nobody do more.
func ReadOnlyACL() ACL { return ACL{{"world", "anyone", PermRead}} }

// CreatorOnlyACL lets whoever the caller is logged in as do anything, and others nothing.
func CreatorOnlyACL() ACL { return ACL{{"auth", "", PermAll}} }

// String returns the ACL as the command line writes it: "scheme:id:permissions,...".
func (acl ACL) String() string {
	return strings.Join(each(acl, func(entry ACLEntry) string {
		return entry.Scheme + ":" + entry.ID + ":" + entry.Permissions.String()
	}), ",")
}

func (acl ACL) toWire() []*pb.AclEntry {
	return each(acl, func(entry ACLEntry) *pb.AclEntry {
		permissions := entry.Permissions.pick(wirePermissions)
		return &pb.AclEntry{Scheme: entry.Scheme, Id: entry.ID, Permissions: permissions}
	})
}

func toACLEntry(wire *pb.AclEntry) ACLEntry {
	entry := ACLEntry{Scheme: wire.Scheme, ID: wire.Id}
	for bit, permission := range wirePermissions {
		if slices.Contains(wire.Permissions, permission) {
			entry.Permissions |= 1 << bit
		}
	}
	return entry
}

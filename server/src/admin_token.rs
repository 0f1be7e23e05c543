//! The admin login of a member that was given no admin credential. It is new at each start, and is kept in a
//! file that only the member's own user can read.

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

const FILE_NAME: &str = "admin.token";
const USER: &str = "latchd-owner";

pub struct AdminToken {
    /// `user:password`
    pub login: String,
    pub(crate) file: PathBuf,
}

impl AdminToken {
    pub(crate) fn new(data_dir: &Path) -> Self {
        let file = data_dir.join(FILE_NAME);
        Self {
            login: format!("{USER}:{:032x}", rand::random::<u128>()),
            file: std::path::absolute(&file).unwrap_or(file),
        }
    }

    /// The first line is the login. The second is the member's address, so that it is sent nowhere else.
    pub(crate) fn save(&self, mut address: SocketAddr) -> io::Result<()> {
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        // A temporary file has mode 0600.
        let mut fresh = tempfile::NamedTempFile::new_in(self.file.parent().unwrap_or(Path::new(".")))?;
        writeln!(fresh, "{}\n{address}", self.login)?;
        fresh.persist(&self.file)?;
        Ok(())
    }

    /// Reads the file that a member has named, and gives the address that its login is for. That member is not
    /// trusted yet, so no other kind of file is read.
    pub fn load(file: &Path) -> Option<(Self, SocketAddr)> {
        let is_token = file.file_name()? == FILE_NAME && file.is_file();
        let text = is_token.then(|| std::fs::read_to_string(file))?.ok()?;
        let (login, address) = text.split_once('\n').filter(|(login, _)| login.starts_with(USER))?;
        Some((Self { login: login.to_owned(), file: file.to_owned() }, address.trim().parse().ok()?))
    }
}

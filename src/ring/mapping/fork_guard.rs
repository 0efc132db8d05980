//! A page that the kernel wipes in a forked child.

use std::io;

use memmap2::{MmapMut, MmapRaw};

use crate::error::{Context, Result, error};

/// Tells a forked child from its parent, at the cost of one load.
#[derive(Debug)]
pub(crate) struct ForkGuard(MmapRaw);

impl ForkGuard {
    pub fn new() -> Result<Self> {
        Self::map().context("cannot guard against fork")
    }

    /// Fails in a forked child.
    #[inline(always)]
    pub fn check(&self) -> Result<()> {
        if self.forked() {
            return Err(error!(
                Forked,
                "this publisher belongs to the parent process; make a new one after fork"
            ));
        }
        Ok(())
    }

    fn map() -> io::Result<Self> {
        let mut page = MmapMut::map_anon(1)?;
        page[0] = 1;
        let page = MmapRaw::from(page);
        // SAFETY: the page is ours alone, and is only read, through `forked`, which expects the wipe.
        unsafe {
            rustix::mm::madvise(
                page.as_mut_ptr().cast(),
                page.len(),
                rustix::mm::Advice::LinuxWipeOnFork,
            )
        }?;
        Ok(Self(page))
    }

    #[inline(always)]
    pub fn forked(&self) -> bool {
        // SAFETY: the byte is mapped. The read is volatile since the kernel zeroes it in a child.
        unsafe { self.0.as_ptr().read_volatile() == 0 }
    }
}

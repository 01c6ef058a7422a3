use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use crate::{Error, lock};

/// The few values that were used last. What is in flight stays alive through its own `Arc`.
pub struct Cache<K, V> {
    capacity: usize,
    entries: Mutex<VecDeque<(K, Arc<V>)>>,
}

impl<K: PartialEq, V> Cache<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, entries: Mutex::default() }
    }

    pub fn get_or_make(
        &self,
        key: K,
        make: impl FnOnce(&K) -> Result<V, Error>,
    ) -> Result<Arc<V>, Error> {
        let mut entries = lock(&self.entries);
        let found = entries.iter().position(|(known, _)| *known == key);
        let value = match found.and_then(|index| entries.remove(index)) {
            Some((_, value)) => value,
            None => Arc::new(make(&key)?),
        };
        entries.push_front((key, value.clone()));
        entries.truncate(self.capacity);
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_value_goes() {
        let cache = Cache::new(2);
        let mut made = Vec::new();
        for key in [1, 2, 1, 3, 1, 2] {
            let value = cache.get_or_make(key, |&key| {
                made.push(key);
                Ok(key * 10)
            });
            assert_eq!(*value.unwrap(), key * 10);
        }
        assert_eq!(made, [1, 2, 3, 2]);
    }
}

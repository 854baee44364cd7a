install(FILES axfold.bash RENAME axfold
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions COMPONENT documentation)
install(FILES _axfold
  DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions COMPONENT documentation)
